#pragma once

#include "compiler/ir/builder.h"

/// What frontends share about windows. Tensors are channels-last.
namespace nncc::compose {

/// The padding, at both ends together, with which a window gives ceil(size / stride) results.
Formula same_padding(const op::Window& window, int64_t axis, const Dim& size, int64_t kernel);

/// Where that padding has its odd element, if a window has such padding.
enum class Same : uint8_t { No, OddFirst, OddLast };

/// Gives `window` that padding. On axes where it depends on the size at run time, `x` is padded
/// with `fill` instead.
Value pad_to_same(Builder& builder, Value x, op::Window& window, const Ints& kernel, Same same,
                  Value fill);
Value convolve(Builder& builder, op::Conv conv, Same same, Value x, Value weights);
Value pool(Builder& builder, op::Pool pool, Same same, Value x);

}  // namespace nncc::compose
