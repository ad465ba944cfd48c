#pragma once

#include "compiler/types/tensor.h"

namespace nncc {

/// Whether the weights of some output, which is the last axis, are all small integers or simple
/// fractions, and not all zero. Nobody trains such a filter, and its author may count on exact
/// sums: a mask convolved with ones is an integer. So nothing may change what its products are.
bool has_hand_made_filter(const Tensor& weights);

}  // namespace nncc
