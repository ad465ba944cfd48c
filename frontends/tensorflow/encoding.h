#pragma once

#include "compiler/quantization/stored.h"

namespace nncc::tensorflow {

/// The scales and zero points that a file states, as constants that broadcast to `shape`. Throws a
/// UserError if they do not fit it.
quantization::Encoding encoding_of(Builder& builder, const Quantization& stated, DType dtype,
                                   const Shape& shape);

Value dequantized(Builder& builder, Value integers, const Quantization& stated);

}  // namespace nncc::tensorflow
