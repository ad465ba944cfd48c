#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/onnx/operators.h"
#include "frontends/onnx/quantized.h"
#include "frontends/onnx/windows.h"

namespace nncc::onnx_import {
namespace {

using quantization::Encoding;
using quantization::Stored;

/// The encoding of `x` in QuantizeLinear and DequantizeLinear: for all of it, an axis, or blocks.
Encoding read_encoding(OnnxNode& node, Value x, DType dtype) {
  Builder& builder = node.builder();
  const int64_t axis = node.integer("axis", 1);
  const int64_t block = node.integer("block_size", 0);
  const auto spread = [&](Value parameter) {
    if (block <= 0 || element_count(builder.shape(parameter)) == 1)
      return along_axis(builder, parameter, x, axis);
    const int64_t blocked = normalize_axis(axis, builder.rank(x));
    Ints sizes = builder.sizes(x);
    const Value block_of = builder.apply(
        ScalarOp::Divide, compose::positions(builder, sizes[blocked], 0, 1, DType::Int64),
        Formula(block));
    sizes[blocked] = ceil_div(sizes[blocked], block);
    require(builder.sizes(parameter) == sizes, "blocks of {} need scales of shape {}, and have {}",
            block, sizes, builder.sizes(parameter));
    return builder.gather(parameter, block_of, blocked);
  };
  const Value zero = node.optional_input(2).value_or(builder.constant(Tensor::scalar(dtype, 0)));
  return Encoding::of(builder, spread(builder.cast(node.input(1), DType::Float32)), spread(zero));
}

Values quantize_linear(OnnxNode& node) {
  Builder& builder = node.builder();
  node.ignore("saturate");
  const Value x = builder.cast(node.input(0), DType::Float32);
  const DType dtype =
      node.integer("output_dtype", 0) != 0 ? node.dtype("output_dtype", {}) : DType::UInt8;
  Encoding encoding = read_encoding(node, x, dtype);
  // As everywhere, 16-bit floats are computed as float32.
  if (node.integer("precision", 0) == 0 || node.dtype("precision", {}) != DType::Float64)
    return {quantization::quantize(builder, x, encoding, op::Rounding::Even)};
  encoding.scale = builder.cast(encoding.scale, DType::Float64);
  return {quantization::quantize(builder, builder.cast(node.input(0), DType::Float64), encoding,
                                 op::Rounding::Even)};
}

Values dequantize_linear(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const DType dtype = node.integer("output_dtype", 0) != 0 ? node.dtype("output_dtype", {})
                                                           : builder.dtype(node.input(1));
  return {builder.cast(
      quantization::dequantize(builder, {x, read_encoding(node, x, builder.dtype(x))}), dtype)};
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

constexpr Operator kOperators[] = {
    {"ConvInteger", conv_integer},
    {"DequantizeLinear", dequantize_linear, kOwnTypes},
    {"DynamicQuantizeLinear", dynamic_quantize_linear},
    {"MatMulInteger", matmul_integer},
    {"QLinearConv", linear_conv},
    {"QLinearMatMul", linear_matmul},
    {"QuantizeLinear", quantize_linear},
};

}  // namespace

std::span<const Operator> quantization_operators() { return kOperators; }

}  // namespace nncc::onnx_import
