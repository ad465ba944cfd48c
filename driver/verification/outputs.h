#pragma once

#include <span>

#include "compiler/ir/graph.h"
#include "compiler/passes/settings.h"
#include "compiler/types/compare.h"

namespace nncc {

struct OutputVerdict {
  Comparison comparison;
  /// What accounts for an error beyond the tolerance, if anything does.
  std::string excuse;

  bool agrees() const { return comparison.difference.empty() || !excuse.empty(); }
};

/// Compares a build's outputs with the evaluator's for the graph as it was imported. Unless the
/// tolerance has an absolute part, an output may also differ by what its narrow types allow, and
/// by what follows if roundings to integers are tipped by errors within the floats' tolerance.
std::vector<OutputVerdict> judge_outputs(const Graph& imported, std::span<const Tensor> inputs,
                                         std::span<const Tensor> outputs,
                                         const Tolerance& tolerance, WeightType weight_type,
                                         DType precision = DType::Float32);

}  // namespace nncc
