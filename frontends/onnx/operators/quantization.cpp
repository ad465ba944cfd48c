#include "frontends/compose/shapes.h"
#include "frontends/onnx/operators.h"
#include "frontends/onnx/quantized.h"
#include "frontends/onnx/windows.h"

namespace nncc::onnx_import {
namespace {

using quantization::Encoding;
using quantization::Stored;

/// Of QuantizeLinear and DequantizeLinear: their operand, and its encoding for all of it, an axis,
/// or blocks. Whole blocks get an axis of their own.
std::pair<Value, Encoding> read_encoded(OnnxNode& node, Value x, DType dtype) {
  Builder& builder = node.builder();
  const int64_t axis = node.integer("axis", 1);
  const int64_t block = node.integer("block_size", 0);
  const Value scale = builder.cast(node.input(1), DType::Float32);
  const Value zero = node.optional_input(2).value_or(builder.constant(Tensor::scalar(dtype, 0)));
  if (block > 0 && element_count(builder.shape(scale)) != 1)
    return split_into_blocks(builder, x, {scale, zero}, axis, block);
  return {x, Encoding::of(builder, along_axis(builder, scale, x, axis),
                          along_axis(builder, zero, x, axis))};
}

Values quantize_linear(OnnxNode& node) {
  Builder& builder = node.builder();
  const bool saturates = node.flag("saturate", true);
  const int64_t stated = node.integer("output_dtype", 0);
  DType dtype = stated != 0 ? node.result_of_type(stated) : DType::UInt8;
  if (node.optional_input(2)) dtype = node.result_like(2);
  // As everywhere, 16-bit floats are computed as float32.
  const bool is_wide =
      node.integer("precision", 0) != 0 && node.dtype("precision", {}) == DType::Float64;
  const DType real = is_wide ? DType::Float64 : DType::Float32;
  auto [x, encoding] = read_encoded(node, builder.cast(node.input(0), real), dtype);
  encoding.scale = builder.cast(encoding.scale, real);
  if (const std::optional<compose::SmallFloat> small = node.result_meaning().small_float) {
    Value steps = builder.apply(ScalarOp::Divide, {x, encoding.scale});
    if (node.optional_input(2))
      steps = builder.apply(ScalarOp::Add, {steps, builder.cast(encoding.zero, real)});
    return {
        builder.reshape(round_to(builder, steps, *small, saturates), builder.shape(node.input(0)))};
  }
  Value y = builder.reshape(quantization::quantize(builder, x, encoding, op::Rounding::Even),
                            builder.shape(node.input(0)));
  if (const std::optional<NarrowInteger> narrow = node.result_meaning().narrow) {
    y = builder.apply(ScalarOp::Min, builder.apply(ScalarOp::Max, y, Formula(narrow->lowest)),
                      Formula(narrow->highest()));
  }
  return {y};
}

Values dequantize_linear(OnnxNode& node) {
  Builder& builder = node.builder();
  const DType dtype = node.integer("output_dtype", 0) != 0 ? node.dtype("output_dtype", {})
                                                           : builder.dtype(node.input(1));
  const auto [x, encoding] = read_encoded(node, node.input(0), builder.dtype(node.input(0)));
  node.result_meaning() = {};
  const Value y =
      is_float(builder.dtype(x))
          ? builder.apply(ScalarOp::Multiply,
                          {builder.apply(ScalarOp::Subtract, {x, encoding.zero}), encoding.scale})
          : quantization::dequantize(builder, {x, encoding});
  return {builder.cast(builder.reshape(y, builder.shape(node.input(0))), dtype)};
}

Values dynamic_quantize_linear(OnnxNode& node) {
  const Stored stored = quantize_dynamically(node.builder(), node.input(0));
  return {stored.integers, stored.encoding.scale, stored.encoding.zero};
}

Values matmul_integer(OnnxNode& node) {
  return {
      integer_matmul(node.builder(), read_stored(node, 0, {}, 2, -2), read_stored(node, 1, {}, 3))};
}

Values conv_integer(OnnxNode& node) {
  Builder& builder = node.builder();
  Stored x = read_stored(node, 0, {}, 2);
  Stored weights = read_stored(node, 1, {}, 3, 0);
  const Ints kernel = read_kernel(node, builder.sizes(weights.integers));
  x.integers = compose::to_channels_last(builder, x.integers);
  Ints order = iota(2, builder.rank(weights.integers));
  order.insert(order.end(), {1, 0});
  for (Value* value : {&weights.integers, &weights.encoding.zero})
    *value = builder.transpose(builder.raise_rank(*value, std::ssize(order)), order);
  auto [window, same] = read_sliding_window(node, builder.type(x.integers), kernel);
  x.integers = compose::pad_to_same(builder, x.integers, window, kernel, same, x.encoding.zero);
  const op::Conv conv{window, node.integer("group", 1)};
  return {compose::to_channels_first(builder,
                                     quantization::integer_product(builder, conv, x, weights))};
}

Values linear_conv(OnnxNode& node) {
  const Value y = import_as(
      node, "Conv", {read_real(node, 0), read_real(node, 3, 0), read_bias(node, 8, 1, 4)})[0];
  return {quantize_result(node, y, 6, DType::UInt8)};
}

Values linear_matmul(OnnxNode& node) {
  return {quantize_result(node, node.builder().matmul(read_real(node, 0, -2), read_real(node, 3)),
                          6, DType::UInt8)};
}

constexpr Operator kQuantizationOperators[] = {
    {"ConvInteger", conv_integer},
    {"DequantizeLinear", dequantize_linear, kOwnTypes},
    {"DynamicQuantizeLinear", dynamic_quantize_linear},
    {"MatMulInteger", matmul_integer},
    {"QLinearConv", linear_conv},
    {"QLinearMatMul", linear_matmul},
    {"QuantizeLinear", quantize_linear},
};

}  // namespace

std::span<const Operator> quantization_operators() { return kQuantizationOperators; }

}  // namespace nncc::onnx_import
