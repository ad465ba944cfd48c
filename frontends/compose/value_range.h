#pragma once

#include <limits>

#include "compiler/ir/builder.h"

namespace nncc::compose {

struct ValueRange {
  double lowest = -std::numeric_limits<double>::infinity();
  double highest = std::numeric_limits<double>::infinity();
};

/// Where all elements of `x` lie, as far as its operators show, such as a clip. It takes no account
/// of NaN or of overflow, so a run still has to check it.
ValueRange value_range(const Builder& builder, Value x);

/// For a number that follows from the sizes of the inputs alone: the least and the largest that it
/// is on a grid of those. That is far closer where a size meets itself, as in x / max(x, y).
std::optional<ValueRange> sampled_range(const Builder& builder, Value x);

}  // namespace nncc::compose
