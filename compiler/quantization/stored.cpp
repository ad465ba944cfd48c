#include "compiler/quantization/stored.h"

#include <algorithm>

namespace nncc::quantization {
namespace {

/// Without their zero point, and as int8 if they fit.
Value centred_weights(Builder& builder, const Stored& weights) {
  const std::optional<Tensor> zero = builder.constant_value(weights.encoding.zero);
  if (zero && builder.dtype(weights.integers) == DType::Int8 &&
      zero->bytes().find_first_not_of('\0') == std::string_view::npos)
    return weights.integers;
  const Value wide = centred(builder, weights, DType::Int16);
  const std::optional<Tensor> known = builder.constant_value(wide);
  const bool fits = known && std::ranges::all_of(known->elements<int16_t>(), [](int16_t weight) {
                      return weight >= INT8_MIN && weight <= INT8_MAX;
                    });
  return fits ? builder.cast(wide, DType::Int8) : wide;
}

/// Takes the fast float kernels, on pieces of the depth whose sums float32 holds exactly.
Value multiply_as_floats(Builder& builder, const Stored& left, const Stored& right) {
  constexpr int64_t kExactDepth = (1 << 24) / (255 * 255);
  const auto as_floats = [&](const Stored& stored) {
    return builder.cast(centred(builder, stored, DType::Int32), DType::Float32);
  };
  const Value a = as_floats(left);
  const Value b = as_floats(right);
  const int64_t last = builder.rank(a) - 1;
  const Dim depth = builder.shape(a)[last];
  std::optional<Value> total;
  for (int64_t start = 0; !total || start < depth.highest(); start += kExactDepth) {
    const Dim size = min(kExactDepth, max(depth - start, 0));
    const Value piece = builder.cast(
        builder.add(op::MatMul{},
                    {builder.slice(a, last, start, size), builder.slice(b, last - 1, start, size)}),
        DType::Int32);
    total = total ? builder.apply(ScalarOp::Add, {*total, piece}) : piece;
  }
  return *total;
}

Value integer_matmul(Builder& builder, const Stored& left, const Stored& right) {
  const Shape shape =
      op::MatMul::infer(std::array{TensorType{DType::Float32, builder.shape(left.integers)},
                                   TensorType{DType::Float32, builder.shape(right.integers)}})
          .shape;
  const Dim depth = builder.shape(left.integers).back();
  const Value weights = centred_weights(builder, right);
  if (!builder.constant_value(weights) || builder.rank(left.encoding.zero) > 0 ||
      element_count(builder.shape(weights)) != depth * shape.back())
    return multiply_as_floats(builder, left, right);
  const Dim rows = element_count({shape.begin(), shape.end() - 1});
  return builder.reshape(
      builder.add(op::Conv{op::Window::plain(2)},
                  {builder.reshape(left.integers, {1, rows, 1, depth}),
                   builder.reshape(weights, {1, 1, depth, shape.back()}), left.encoding.zero}),
      shape);
}

}  // namespace

Encoding Encoding::of(Builder& builder, Value scale, Value zero) {
  const auto simplified = [&](Value value) {
    if (element_count(builder.shape(value)) == 1) return builder.reshape(value, {});
    const std::optional<Tensor> known = builder.constant_value(value);
    if (!known || known->count() == 0) return value;
    const std::string_view bytes = known->bytes();
    const size_t width = byte_size(known->dtype());
    // Bytes that equal themselves shifted by one element repeat that element.
    return bytes.starts_with(bytes.substr(width))
               ? builder.constant({known->dtype(), {}, std::string(bytes.substr(0, width))})
               : value;
  };
  return {simplified(scale), simplified(zero)};
}

Value quantize(Builder& builder, Value x, const Encoding& encoding, op::Rounding rounding) {
  return builder.pointwise(op::Quantize{rounding}, {x, encoding.scale, encoding.zero});
}

Value dequantize(Builder& builder, const Stored& stored) {
  return builder.pointwise(op::Dequantize{},
                           {stored.integers, stored.encoding.scale, stored.encoding.zero});
}

Value centred(Builder& builder, const Stored& stored, DType dtype) {
  return builder.apply(ScalarOp::Subtract, {builder.cast(stored.integers, dtype),
                                            builder.cast(stored.encoding.zero, dtype)});
}

Value integer_product(Builder& builder, const Op& product, const Stored& left,
                      const Stored& right) {
  for (const Stored* operand : {&left, &right}) {
    const DType dtype = builder.dtype(operand->integers);
    require(is_byte(dtype) && builder.dtype(operand->encoding.zero) == dtype,
            "expected int8 or uint8 with a zero point of the same type, and got {} and {}",
            name_of(dtype), name_of(builder.dtype(operand->encoding.zero)));
  }
  if (std::holds_alternative<op::MatMul>(product)) return integer_matmul(builder, left, right);
  return builder.add(product, {left.integers, centred_weights(builder, right), left.encoding.zero});
}

}  // namespace nncc::quantization
