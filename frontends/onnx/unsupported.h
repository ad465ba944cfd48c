#pragma once

#include "frontends/onnx/subgraph.h"

namespace onnx {
class NodeProto;
}

namespace nncc::onnx_import {

/// With its domain.
std::string qualified_name(const onnx::NodeProto& node);

/// Throws a UserError that names all operators that nncc lacks, and the way around them. An inner
/// graph has no `outputs`, since it cannot be cut.
void check_operators(const onnx::GraphProto& graph, const Subgraph& subgraph,
                     const std::vector<std::string>& outputs);

}  // namespace nncc::onnx_import
