#pragma once

#include "compiler/types/tensor.h"

namespace nncc {

/// Two tensors agree if |got - expected| <= absolute + relative * |expected| everywhere.
struct Tolerance {
  double relative = 1e-3;
  /// If absent, a small fraction of the expected tensor's largest magnitude.
  std::optional<double> absolute;
  /// By how much integers may differ.
  double steps = 0;
};

struct Comparison {
  /// Empty if the tensors agree; otherwise where they differ most, and how.
  std::string difference;
  /// The largest difference over the largest expected magnitude.
  double error = 0;
};

/// Floats agree within the tolerance, with NaN and infinity in the same places. All else is
/// exact, but for `steps`.
Comparison compare(const Tensor& got, const Tensor& expected, const Tolerance& tolerance);

}  // namespace nncc
