// What ONNX Runtime's quantizers write.

#include "frontends/compose/shapes.h"
#include "frontends/onnx/operators.h"
#include "frontends/onnx/quantized.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;
using quantization::Stored;

Values quantized(OnnxNode& node, Value y, size_t scale) {
  return {quantize_result(node, y, scale, node.builder().dtype(node.input(0)))};
}

template <ScalarOp kOp>
Values quantized_binary(OnnxNode& node) {
  return quantized(node, node.builder().apply(kOp, {read_real(node, 0), read_real(node, 3)}), 6);
}

Values quantized_unary(OnnxNode& node, std::string_view name) {
  Builder& builder = node.builder();
  const bool is_last = node.flag("channels_last");
  const Value x = read_real(node, 0);
  const Value y = import_as(node, name, {is_last ? compose::to_channels_first(builder, x) : x})[0];
  return quantized(node, is_last ? compose::to_channels_last(builder, y) : y, 3);
}

Values quantized_average_pool(OnnxNode& node) {
  Builder& builder = node.builder();
  const bool is_last = node.flag("channels_last");
  const Value x = read_real(node, 0);
  const Value y =
      average_as_onnx_runtime(node, is_last ? x : compose::to_channels_last(builder, x));
  return quantized(node, is_last ? y : compose::to_channels_first(builder, y), 3);
}

/// It keeps the meaning that Softmax had in the opset that it was made from.
Values softmax(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = read_real(node, 0);
  const int64_t axis = node.axis(x, -1);
  Shape shape = builder.shape(x);
  if (node.required<int64_t>("opset") < 13) {
    shape[axis] = element_count({shape.begin() + axis, shape.end()});
    shape.erase(shape.begin() + axis + 1, shape.end());
  }
  const Value y = builder.add(op::Softmax{axis}, {builder.reshape(x, shape)});
  // ONNX Runtime gives a probability of 1 a whole number of steps.
  const Value one = builder.scalar(y, 1);
  const Value steps = builder.apply(Floor, {builder.apply(Divide, {one, node.wide_input(3)})});
  const Value zero = node.optional_input(4).value_or(builder.scalar(node.input(0), 0));
  return {quantization::quantize(
      builder, builder.reshape(y, builder.shape(x)),
      quantization::Encoding::of(builder, builder.apply(Divide, {one, steps}), zero),
      op::Rounding::Even)};
}

Values quantized_concat(OnnxNode& node) {
  std::vector<std::optional<Value>> parts;
  for (size_t i = 2; i < node.input_count(); i += 3) parts.emplace_back(read_real(node, i));
  return {quantize_result(node, import_as(node, "Concat", parts)[0], 0, DType::UInt8)};
}

Values where(OnnxNode& node) {
  const Value y =
      node.builder().apply(Select, {node.input(0), read_real(node, 1), read_real(node, 4)});
  return {quantize_result(node, y, 7, DType::UInt8)};
}

Values quantized_gemm(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value weights = read_real(node, 3, node.flag("transB") ? 0 : 1);
  const auto matrix = [&](Value x, std::string_view flag) {
    return node.flag(flag) ? compose::swap_last_axes(builder, x) : x;
  };
  Value y = builder.matmul(matrix(read_real(node, 0), "transA"), matrix(weights, "transB"));
  if (const std::optional<Value> bias = read_bias(node, 6, 1, 4))
    y = builder.apply(Add, {y, *bias});
  y = builder.apply(Multiply, y, node.real("alpha", 1));
  return node.optional_input(7) ? quantized(node, y, 7) : Values{y};
}

Values scaled_product(OnnxNode& node, const Stored& left, const Stored& right, size_t bias_index) {
  Builder& builder = node.builder();
  const Value y = scaled_matmul(builder, left, right);
  const std::optional<Value> bias = node.optional_input(bias_index);
  return {bias ? builder.apply(Add, {y, *bias}) : y};
}

Values dynamic_matmul(OnnxNode& node) {
  return scaled_product(node, quantize_dynamically(node.builder(), node.input(0)),
                        read_stored(node, 1, 2, 3), 4);
}

Values matmul_to_float(OnnxNode& node) {
  return scaled_product(node, read_stored(node, 0, 2, 4, -2), read_stored(node, 1, 3, 5), 6);
}

Values quantized_attention(OnnxNode& node) {
  const Value all =
      scaled_product(node, read_stored(node, 0, 3, 6), read_stored(node, 1, 4, 7), 2)[0];
  return node.import_with(attend_to_projections, {all, std::nullopt, std::nullopt,
                                                  node.optional_input(5), node.optional_input(8)});
}

constexpr Operator kMicrosoftQuantizationOperators[] = {
    {"DequantizeLinear",
     [](OnnxNode& node) { return find_operator("", "DequantizeLinear")->import(node); }, kOwnTypes},
    {"DynamicQuantizeLSTM", quantized_lstm},
    {"DynamicQuantizeMatMul", dynamic_matmul},
    {"MatMulIntegerToFloat", matmul_to_float, 2},
    {"QAttention", quantized_attention, 2},
    {"QGemm", quantized_gemm},
    {"QLinearAdd", quantized_binary<Add>},
    {"QLinearAveragePool", quantized_average_pool},
    {"QLinearConcat", quantized_concat},
    {"QLinearGlobalAveragePool",
     [](OnnxNode& node) { return quantized_unary(node, "GlobalAveragePool"); }},
    {"QLinearLeakyRelu", [](OnnxNode& node) { return quantized_unary(node, "LeakyRelu"); }},
    {"QLinearMul", quantized_binary<Multiply>},
    {"QLinearSigmoid", [](OnnxNode& node) { return quantized_unary(node, "Sigmoid"); }},
    {"QLinearSoftmax", softmax},
    {"QLinearWhere", where},
    {"QuantizeLinear",
     [](OnnxNode& node) { return find_operator("", "QuantizeLinear")->import(node); }},
};

}  // namespace

std::span<const Operator> microsoft_quantization_operators() {
  return kMicrosoftQuantizationOperators;
}

}  // namespace nncc::onnx_import
