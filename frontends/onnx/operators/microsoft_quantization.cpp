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

Values average_pool(OnnxNode& node) {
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

Values concat(OnnxNode& node) {
  std::vector<std::optional<Value>> parts;
  for (size_t i = 2; i < node.input_count(); i += 3) parts.emplace_back(read_real(node, i));
  return {quantize_result(node, import_as(node, "Concat", parts)[0], 0, DType::UInt8)};
}

Values where(OnnxNode& node) {
  const Value y =
      node.builder().apply(Select, {node.input(0), read_real(node, 1), read_real(node, 4)});
  return {quantize_result(node, y, 7, DType::UInt8)};
}

Values gemm(OnnxNode& node) {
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
  const Value sums = builder.cast(integer_matmul(builder, left, right), DType::Float32);
  const Value y = builder.apply(
      Multiply, {sums, builder.apply(Multiply, {left.encoding.scale, right.encoding.scale})});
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

/// From [columns, bytes] with the first code in the lowest bits, to [count, columns].
Tensor unpack_codes(const Tensor& packed, int64_t columns, int64_t count, int64_t bits) {
  const int64_t row_bytes = packed.count() / columns;
  const std::span<const uint8_t> bytes = packed.elements<uint8_t>();
  std::string codes(count * columns, '\0');
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t i = 0; i < count; ++i) {
      const unsigned byte = bytes[column * row_bytes + i * bits / 8];
      codes[i * columns + column] = static_cast<char>((byte >> (i * bits % 8)) % (1U << bits));
    }
  }
  return {DType::UInt8, {count, columns}, std::move(codes)};
}

Value unpack(Builder& builder, const Tensor& packed, int64_t columns, int64_t count, int64_t bits) {
  const int64_t row_bytes = ceil_div(checked_multiply(count, bits), 8);
  require(packed.dtype() == DType::UInt8 && packed.count() == checked_multiply(columns, row_bytes),
          "expected {} bytes for each of {} columns, and got {}", row_bytes, columns,
          to_string(packed.type()));
  return builder.constant(Tensor::computed({DType::UInt8, {count, columns}}, [=] {
    return unpack_codes(packed, columns, count, bits);
  }));
}

Values matmul_n_bits(OnnxNode& node) {
  Builder& builder = node.builder();
  const auto depth = node.required<int64_t>("K");
  const auto columns = node.required<int64_t>("N");
  const auto block = node.required<int64_t>("block_size");
  const int64_t bits = node.integer("bits", 4);
  node.ignore("accuracy_level");
  require(node.integer("weight_prepacked", 0) == 0,
          "weights that are packed for a GPU are not supported");
  require(!node.optional_input(4), "g_idx is not supported");
  require((bits == 2 || bits == 4 || bits == 8) && block >= 16 && block % 16 == 0 && depth > 0 &&
              columns > 0,
          "{} by {} weights of {} bits in blocks of {} are not supported", depth, columns, bits,
          block);
  const int64_t blocks = ceil_div(depth, block);
  const auto by_block = [&](Value x) {
    return builder.transpose(builder.reshape(x, {columns, blocks}), {1, 0});
  };
  const Value scales = by_block(node.input(2));
  Value zeros = builder.scalar(scales, static_cast<double>(int64_t{1} << (bits - 1)));
  if (const std::optional<Value> given = node.optional_input(3)) {
    zeros = is_float(builder.dtype(*given))
                ? by_block(*given)
                : builder.cast(unpack(builder, node.weights_input(3), columns, blocks, bits),
                               DType::Float32);
  }
  const int64_t padded = checked_multiply(blocks, block);
  const Value rows = compose::reshape_inferring(builder, node.input(0), {-1, depth});
  Value y = builder.add(op::BlockMatMul{bits},
                        {builder.pad(rows, {0, 0}, {0, padded - depth}),
                         unpack(builder, node.weights_input(1), columns, padded, bits), scales,
                         builder.apply(Negate, {builder.apply(Multiply, {zeros, scales})})});
  if (const std::optional<Value> bias = node.optional_input(5)) y = builder.apply(Add, {y, *bias});
  Shape shape = builder.shape(node.input(0));
  require(!shape.empty() && shape.back() == depth, "K is {}, but the input has shape {}", depth,
          to_string(shape));
  shape.back() = columns;
  return {builder.reshape(y, shape)};
}

constexpr Operator kOperators[] = {
    {"DequantizeLinear",
     [](OnnxNode& node) { return find_operator("", "DequantizeLinear")->import(node); }, kOwnTypes},
    {"DynamicQuantizeMatMul", dynamic_matmul},
    {"MatMulIntegerToFloat", matmul_to_float, 2},
    {"MatMulNBits", matmul_n_bits},
    {"QGemm", gemm},
    {"QLinearAdd", quantized_binary<Add>},
    {"QLinearAveragePool", average_pool},
    {"QLinearConcat", concat},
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

std::span<const Operator> microsoft_quantization_operators() { return kOperators; }

}  // namespace nncc::onnx_import
