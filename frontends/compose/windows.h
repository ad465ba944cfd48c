#pragma once

#include "compiler/ir/builder.h"
#include "compiler/ops/resampling.h"

/// What frontends share about windows and resampling.
namespace nncc::compose {

/// The padding, at both ends together, with which a window gives ceil(size / stride) results.
int64_t same_padding(const op::Window& window, int64_t axis, int64_t size, int64_t kernel);

/// One axis of a resize: where each result lies on the input, rounded if the filter is nearest.
struct Samples {
  int64_t axis = 0;
  op::Resampling resampling;
  std::vector<double> centres;
};

/// Leaves out the axes on which nothing changes.
Value resample(Builder& builder, Value x, std::span<const Samples> axes);

}  // namespace nncc::compose
