#include "frontends/tensorflow/encoding.h"

#include <cmath>

namespace nncc::tensorflow {

using quantization::Encoding;

Encoding encoding_of(Builder& builder, const Quantization& stated, DType dtype,
                     const Shape& shape) {
  const int64_t count = std::ssize(stated.scales);
  Ints sizes(stated.axis ? shape.size() : 0, 1);
  if (const std::optional<int64_t> axis = stated.axis) {
    require(*axis >= 0 && *axis < std::ssize(shape) && shape[*axis] == count,
            "a tensor of shape {} has {} scales for axis {}", to_string(shape), count, *axis);
    sizes[*axis] = count;
  }
  for (const float scale : stated.scales)
    require(scale >= 0 && std::isfinite(scale), "a tensor has the scale {}", scale);
  for (const int64_t zero : stated.zero_points) {
    require(zero >= lowest_integer(dtype) && zero <= highest_integer(dtype),
            "a tensor of {} has the zero point {}", name_of(dtype), zero);
  }
  return Encoding::of(builder, builder.constant(Tensor::of_floats(sizes, stated.scales)),
                      builder.constant(Tensor::of_integers(dtype, sizes, stated.zero_points)));
}

Value dequantized(Builder& builder, Value integers, const Quantization& stated) {
  return quantization::dequantize(
      builder,
      {integers, encoding_of(builder, stated, builder.dtype(integers), builder.shape(integers))});
}

}  // namespace nncc::tensorflow
