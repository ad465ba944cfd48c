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

/// Where the taps of a window lie on images of any size.
struct WindowTaps {
  op::Window window;
  Ints kernel;
  /// The spatial sizes of the input and of the result.
  Shape image;
  Shape places;
  Formulas pads_before;

  static WindowTaps of(const op::Window& window, const Ints& kernel, Same same,
                       const TensorType& input);
  /// Both int32 [taps, places]: the coordinate on one axis, and the number of the pixel or -1 in
  /// the padding.
  Value coordinates(Builder& builder, int64_t axis) const;
  Value pixels(Builder& builder) const;
};

/// [batch, places, taps, channels], with `fill` for the padding.
Value patches(Builder& builder, const WindowTaps& taps, Value x, Value fill);
/// For a max pool of `x`, int32 in the shape of `maxima`: the first pixel that has each.
Value pixels_of_maxima(Builder& builder, const WindowTaps& taps, Value x, Value maxima);

}  // namespace nncc::compose
