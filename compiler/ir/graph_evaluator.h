#pragma once

#include <span>
#include <vector>

#include "compiler/ir/regions.h"

namespace nncc {

/// The values that the sizes of `inputs` give to their symbols. Throws a UserError if one is out
/// of its range, or if they disagree.
SymbolValues symbol_values_of(std::span<const op::Input> declared, std::span<const Tensor> inputs);

/// Evaluates the nodes of a graph in order, as far as it is asked to. Inputs are in call order,
/// state included. A check or a requirement that fails is a UserError.
class GraphEvaluator {
 public:
  GraphEvaluator(const Graph& graph, std::span<const Tensor> inputs);

  /// Of a node outside all loops. What the caller assigns to it is what later nodes read.
  Tensor& value(Value value);
  const Regions& regions() const { return regions_; }

 private:
  void run(Value value);
  Tensor compute(const Node& node);
  void run_loop(Value end);
  /// False if the loop's condition ends it.
  bool run_iteration(const Node& end);
  Tensor loop_result(const Node& node, int64_t index) const;

  const Graph& graph_;
  const Regions regions_;
  std::span<const Tensor> unread_inputs_;
  std::multimap<Value, std::string> checks_;
  SymbolValues symbols_;
  std::vector<Tensor> values_;
  /// By EndLoop: the last carried values, and the bytes of the stacks.
  std::map<Value, std::pair<std::vector<Tensor>, std::vector<std::string>>> loops_;
  /// How many nodes outside all loops are done.
  size_t done_ = 0;
};

std::vector<Tensor> evaluate_outputs(const Graph& graph, std::span<const Tensor> inputs);

}  // namespace nncc
