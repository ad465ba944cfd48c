#pragma once

#include "compiler/ir/builder.h"

/// Random numbers. `seed` is the one that the model's node states.
namespace nncc::compose {

/// Float32 of the standard normal distribution. It takes only arithmetic that IEEE 754 defines to
/// the bit, so every target gives the same numbers.
Value normal(Builder& builder, const Shape& shape, uint32_t seed);
/// In [0, 1), also after the rounding to `dtype`.
Value uniform(Builder& builder, const Shape& shape, DType dtype, uint32_t seed);
/// From `low` up to `high`, which is left out. Both are scalars of an integer type.
Value uniform_integers(Builder& builder, const Shape& shape, Value low, Value high, uint32_t seed);
/// Float32 of the standard normal distribution, but at most 2 from its mean.
Value truncated_normal(Builder& builder, const Shape& shape, uint32_t seed);
/// For `logits` [batch, classes], int32 [batch, samples].
Value sample_classes(Builder& builder, Value logits, const Dim& samples, uint32_t seed);

}  // namespace nncc::compose
