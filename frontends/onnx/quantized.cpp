#include "frontends/onnx/quantized.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"

namespace nncc::onnx_import {

using enum ScalarOp;
using quantization::Encoding;
using quantization::Stored;

Value along_axis(Builder& builder, Value parameter, Value x, int64_t axis) {
  const Shape own = builder.shape(parameter);
  if (element_count(own) == 1) return builder.reshape(parameter, {});
  if (own.size() > 1) return builder.raise_rank(parameter, builder.rank(x));
  Shape shape(builder.rank(x), 1);
  axis = normalize_axis(axis, builder.rank(x));
  require(own[0] == builder.shape(x)[axis],
          "there are {} scales or zero points for axis {} of shape {}", own[0].to_string(), axis,
          to_string(builder.shape(x)));
  shape[axis] = own[0];
  return builder.reshape(parameter, shape);
}

std::pair<Value, Encoding> split_into_blocks(Builder& builder, Value x, const Encoding& encoding,
                                             int64_t axis, int64_t block) {
  axis = normalize_axis(axis, builder.rank(x));
  Shape sizes = builder.shape(x);
  const Dim size = std::exchange(sizes[axis], ceil_div(sizes[axis].value(), block));
  const bool are_whole = size % block == 0;
  const auto spread = [&](Value parameter) {
    if (element_count(builder.shape(parameter)) == 1) return parameter;
    require(builder.shape(parameter) == sizes, "blocks of {} need scales of shape {}, and have {}",
            block, sizes, builder.shape(parameter));
    if (are_whole) return compose::insert_axes(builder, parameter, {axis + 1});
    const Value position = compose::positions(builder, size, 0, 1, DType::Int64);
    return builder.gather(parameter, builder.apply(Divide, position, Formula(block)), axis);
  };
  const Encoding for_each = Encoding::of(builder, spread(encoding.scale), spread(encoding.zero));
  sizes.insert(sizes.begin() + axis + 1, block);
  return {are_whole ? builder.reshape(x, sizes) : x, for_each};
}

Stored read_stored(OnnxNode& node, size_t index, std::optional<size_t> scale, size_t zero,
                   int64_t axis) {
  Builder& builder = node.builder();
  const Value x = node.input(index);
  const Value scales =
      scale ? node.wide_input(*scale) : builder.constant(Tensor::scalar(DType::Float32, 1));
  const Value zeros = node.optional_input(zero).value_or(builder.scalar(x, 0));
  return {x, Encoding::of(builder, along_axis(builder, scales, x, axis),
                          along_axis(builder, zeros, x, axis))};
}

Value read_real(OnnxNode& node, size_t index, int64_t axis) {
  return quantization::dequantize(node.builder(),
                                  read_stored(node, index, index + 1, index + 2, axis));
}

Value quantize_result(OnnxNode& node, Value x, size_t scale, DType absent) {
  Builder& builder = node.builder();
  const Value zero =
      node.optional_input(scale + 1).value_or(builder.constant(Tensor::scalar(absent, 0)));
  return quantization::quantize(builder, x, Encoding::of(builder, node.wide_input(scale), zero),
                                op::Rounding::Even);
}

std::optional<Value> read_bias(OnnxNode& node, size_t index, size_t left_scale,
                               size_t right_scale) {
  Builder& builder = node.builder();
  const std::optional<Value> bias = node.optional_input(index);
  if (!bias) return std::nullopt;
  const Value step =
      builder.apply(Multiply, {node.wide_input(left_scale), node.wide_input(right_scale)});
  return quantization::dequantize(builder, {*bias, {step, builder.scalar(*bias, 0)}});
}

Stored quantize_dynamically(Builder& builder, Value x) {
  const auto extreme = [&](ScalarOp op) {
    return builder.apply(op, builder.reshape(builder.reduce(op, x, iota(0, builder.rank(x))), {}),
                         0);
  };
  const Value least = extreme(Min);
  const Value width = builder.apply(Subtract, {extreme(Max), least});
  const Value scale = builder.apply(Select, {builder.apply(Equal, width, 0), builder.scalar(x, 1),
                                             builder.apply(Divide, width, UINT8_MAX)});
  const Value zero = quantization::quantize(
      builder, builder.apply(Negate, {least}),
      {scale, builder.constant(Tensor::scalar(DType::UInt8, 0))}, op::Rounding::Even);
  return {quantization::quantize(builder, x, {scale, zero}, op::Rounding::Even), {scale, zero}};
}

Value integer_matmul(Builder& builder, Stored left, Stored right) {
  const bool left_is_vector = builder.rank(left.integers) == 1;
  const bool right_is_vector = builder.rank(right.integers) == 1;
  if (right_is_vector)
    right.integers = builder.reshape(right.integers, {builder.shape(right.integers)[0], 1});
  const int64_t rank = std::max(builder.rank(left.integers), builder.rank(right.integers));
  for (Stored* operand : {&left, &right})
    operand->integers = builder.raise_rank(operand->integers, rank);
  const Value result = quantization::integer_product(builder, op::MatMul{}, left, right);
  Shape shape = builder.shape(result);
  if (left_is_vector) shape.erase(shape.end() - 2);
  if (right_is_vector) shape.pop_back();
  return builder.reshape(result, shape);
}

Value scaled_matmul(Builder& builder, const Stored& left, const Stored& right) {
  const Value sums = builder.cast(integer_matmul(builder, left, right), DType::Float32);
  return builder.apply(
      Multiply, {sums, builder.apply(Multiply, {left.encoding.scale, right.encoding.scale})});
}

}  // namespace nncc::onnx_import
