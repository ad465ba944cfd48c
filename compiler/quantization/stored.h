#pragma once

#include "compiler/ir/builder.h"

namespace nncc::quantization {

/// real = (integer - zero) * scale. Both have rank 0, or else the rank of the integers.
struct Encoding {
  Value scale;
  Value zero;

  /// Gives rank 0 to one that holds for the whole tensor.
  static Encoding of(Builder& builder, Value scale, Value zero);
  bool is_uniform(const Builder& builder) const {
    return builder.rank(scale) == 0 && builder.rank(zero) == 0;
  }
  auto operator<=>(const Encoding&) const = default;
};

/// Integers that stand for real numbers.
struct Stored {
  Value integers;
  Encoding encoding;
};

Value quantize(Builder& builder, Value x, const Encoding& encoding, op::Rounding rounding);
/// This is the node that `lower_quantization` looks for.
Value dequantize(Builder& builder, const Stored& stored);
/// The integers less their zero point, in `dtype`.
Value centred(Builder& builder, const Stored& stored, DType dtype);

/// The exact int32 result of a Conv, TransposedConv or MatMul on 8-bit operands less their zero
/// points, which broadcast. A convolution's input has just one. The scales are not used.
Value integer_product(Builder& builder, const Op& product, const Stored& left, const Stored& right);

}  // namespace nncc::quantization
