#pragma once

#include "compiler/ir/tensor.h"
#include "driver/options.h"

namespace nncc {

struct Comparison {
  /// Empty if the tensors agree; otherwise where they differ most, and how.
  std::string difference;
  /// The largest difference over the largest expected magnitude.
  double error = 0;
};

/// Floats agree within the tolerance, with NaN and infinity in the same places. All else is exact.
Comparison compare(const Tensor& got, const Tensor& expected, const Tolerance& tolerance);

}  // namespace nncc
