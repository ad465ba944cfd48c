#pragma once

#include <span>

#include "compiler/ir/tensor.h"

namespace nncc::op {

enum class Filter : uint8_t { Nearest, Linear, Cubic };

struct Resampling {
  Filter filter = Filter::Nearest;
  double cubic_coefficient = -0.75;
  /// Widens the filter by this factor, to antialias when shrinking.
  double stretch = 1;
  /// Drops taps that fall outside the input, instead of reading its edge.
  bool exclude_outside = false;
};

struct ResizeTables {
  Tensor positions;
  Tensor weights;
};

/// The operands of Resize for one axis of `input_size`, sampled at `centres`. For the nearest
/// filter the caller has rounded them, since frameworks disagree on how.
ResizeTables make_resize_tables(const Resampling& resampling, std::span<const double> centres,
                                int64_t input_size, DType dtype);

}  // namespace nncc::op
