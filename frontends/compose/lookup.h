#pragma once

#include "compiler/ir/builder.h"

namespace nncc::compose {

/// For each element of `x`, the entry of `values` in the place where `keys` has it, or else
/// `absent`. The keys are a vector of `x`'s type. Of equal ones the last counts, and NaN equals
/// NaN.
Value look_up(Builder& builder, Value x, const Tensor& keys, Value values, Value absent);

}  // namespace nncc::compose
