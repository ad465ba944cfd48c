#pragma once

#include <set>
#include <string>
#include <vector>

namespace onnx {
class GraphProto;
}

namespace nncc::onnx_import {

/// The part of a graph that some outputs need.
struct Subgraph {
  /// Positions of nodes, each after its producers, and otherwise in the file's order.
  std::vector<int> nodes;
  /// The tensors that it reads and does not compute.
  std::set<std::string> leaves;
};

/// Does not look behind the tensors in `cuts`. Throws a UserError on a cycle.
Subgraph find_subgraph(const onnx::GraphProto& graph, const std::vector<std::string>& outputs,
                       const std::set<std::string>& cuts);

}  // namespace nncc::onnx_import
