// ONNX Runtime's operators for weights that are quantized in blocks.

#include "compiler/quantization/blocks.h"
#include "frontends/compose/shapes.h"
#include "frontends/onnx/operators.h"
#include "frontends/onnx/quantized.h"

namespace nncc::onnx_import {
namespace {

using quantization::BlockMatrix;

int64_t read_bits(OnnxNode& node) {
  const int64_t bits = node.integer("bits", 4);
  require(bits == 2 || bits == 4 || bits == 8, "codes of {} bits are not supported", bits);
  return bits;
}

int64_t checked_block(int64_t block) {
  require(block > 0 && block % op::BlockMatMul::kBlockUnit == 0 && block <= kMaxElements,
          "blocks of {} are not supported", block);
  return block;
}

Value middle_code(Builder& builder, int64_t bits) {
  return builder.constant(Tensor::scalar(DType::UInt8, static_cast<double>(1 << (bits - 1))));
}

/// The first `count` codes of each row.
Value unpacked(Builder& builder, Value bytes, int64_t bits, const Dim& count) {
  require(builder.dtype(bytes) == DType::UInt8 && builder.rank(bytes) > 0 &&
              builder.shape(bytes).back() == ceil_div(count * bits, 8),
          "expected rows of {} codes of {} bits, and got {}", count, bits,
          to_string(builder.type(bytes)));
  return builder.slice(quantization::unpack_codes(builder, bytes, bits), -1, 0, count);
}

Values matmul_n_bits(OnnxNode& node) {
  Builder& builder = node.builder();
  const auto depth = node.required<int64_t>("K");
  const auto columns = node.required<int64_t>("N");
  const int64_t block = checked_block(node.required<int64_t>("block_size"));
  const int64_t bits = read_bits(node);
  require(node.integer("weight_prepacked", 0) == 0,
          "weights that are packed for a GPU are not supported");
  require(!node.optional_input(4), "g_idx is not supported");
  require(depth > 0 && columns > 0, "{} by {} weights are not supported", depth, columns);
  const Shape given = builder.shape(node.input(0));
  require(!given.empty() && given.back() == depth, "K is {}, but the input has shape {}", depth,
          given);
  const int64_t blocks = ceil_div(depth, block);
  const auto in_rows = [&](Value x) {
    return compose::reshape_inferring(builder, x, {columns, -1});
  };
  const Value bytes = in_rows(builder.constant(node.weights_input(1)));
  const int64_t row_bytes = checked_multiply(blocks, block / 8 * bits);
  require(builder.type(bytes) == TensorType{DType::UInt8, {columns, row_bytes}},
          "expected {} bytes for each of {} columns, and got {}", row_bytes, columns,
          to_string(builder.type(node.input(1))));
  Value zeros = middle_code(builder, bits);
  if (const std::optional<Value> own = node.optional_input(3)) {
    zeros = is_float(builder.dtype(*own)) ? builder.reshape(*own, {columns, blocks})
                                          : unpacked(builder, in_rows(*own), bits, blocks);
  }
  constexpr int64_t kAllowsInt8 = 4;
  const Value y =
      multiply_by_rows(builder, node.input(0),
                       BlockMatrix::of(builder, bits, bytes,
                                       builder.reshape(node.input(2), {columns, blocks}), zeros),
                       node.integer("accuracy_level", 0) == kAllowsInt8);
  const std::optional<Value> bias = node.optional_input(5);
  return {bias ? builder.apply(ScalarOp::Add, {y, *bias}) : y};
}

Values gather_blocks(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value data = builder.constant(node.weights_input(0));
  const Value scales = node.input(2);
  const int64_t gathered = node.axis(data, 0, "gather_axis");
  const int64_t blocked = node.axis(data, 1, "quantize_axis");
  const int64_t block = checked_block(node.integer("block_size", 128));
  const int64_t bits = read_bits(node);
  require(is_byte(builder.dtype(data)) && builder.rank(scales) == builder.rank(data),
          "the data {} do not fit the scales {}", to_string(builder.type(data)),
          builder.shape(scales));
  // Plain bytes hold several codes along their last axis.
  const bool is_packed = !node.narrow_type(0);
  Value zeros = is_packed ? middle_code(builder, bits) : builder.scalar(data, 0);
  if (const std::optional<Value> own = node.optional_input(3))
    zeros = is_packed ? unpacked(builder, *own, bits, builder.shape(scales).back()) : *own;

  const Ints sizes = builder.sizes(data);
  const int64_t width = sizes.back() * (is_packed ? 8 / bits : 1);
  const Value indices = builder.wrap_indices(node.input(1), sizes[gathered]);
  if (is_packed && gathered == 0 && blocked == 1 && builder.dtype(data) == DType::UInt8 &&
      width % block == 0 && builder.shape(scales) == Shape{sizes[0], width / block})
    return {look_up_rows(builder, BlockMatrix::of(builder, bits, data, scales, zeros), indices)};
  const Value codes = is_packed ? unpacked(builder, data, bits, width) : data;
  const auto [split, encoding] = split_into_blocks(builder, codes, {scales, zeros}, blocked, block);
  const Value table =
      builder.reshape(quantization::dequantize(builder, {split, encoding}), builder.shape(codes));
  return {builder.add(op::Gather{gathered}, {table, indices})};
}

constexpr Operator kMicrosoftBlockOperators[] = {
    {"GatherBlockQuantized", gather_blocks, 2},
    {"MatMulNBits", matmul_n_bits},
};

}  // namespace

std::span<const Operator> microsoft_block_operators() { return kMicrosoftBlockOperators; }

}  // namespace nncc::onnx_import
