#pragma once

#include <set>

#include "compiler/ir/graph_evaluator.h"

/// The last bit of a float can tip its rounding to an integer, and what follows spreads that step.
/// To see how far, these nudge the floats by a share of the integers' range.
namespace nncc {

/// The default tolerance of floats, so it tips far more roundings than a right build does.
constexpr double kLargestNudge = 5e-4;

bool has_roundings_that_can_tip(const Graph& graph);
Graph with_nudged_roundings(const Graph& graph, double share);

/// `got` is a kernel's result for `value`. Gives it with the evaluator's elements wherever a
/// rounding among the kernel's pointwise operators accounts for the difference. Those end at
/// `stored`.
Tensor without_tipped_roundings(const Tensor& got, Value value, const Graph& graph,
                                const std::set<Value>& stored, GraphEvaluator& evaluator);

}  // namespace nncc
