#include "compiler/quantization/blocks.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/quantization/stored.h"

namespace nncc::quantization {
namespace {

using enum ScalarOp;

constexpr int64_t kBlock = 32;

/// `x` as the first of `dtypes` that changes none of its values, or else as float32.
Value exactly_as(Builder& builder, Value x, std::initializer_list<DType> dtypes) {
  x = builder.cast(x, DType::Float32);
  const std::optional<Tensor> known = builder.constant_value(x);
  for (const DType dtype : dtypes) {
    if (!known) break;
    const std::vector<double> values = known->reals();
    const Tensor narrow = Tensor::of_reals(dtype, known->sizes(), values);
    if (narrow.reals() == values) return builder.cast(x, dtype);
  }
  return x;
}

/// `code` gives each one by its position.
template <typename Code>
Tensor packed(const Ints& sizes, int64_t bits, const Code& code) {
  std::string bytes(sizes[0] * sizes[1] * bits / 8, '\0');
  auto* const target = reinterpret_cast<uint8_t*>(bytes.data());
  for (int64_t i = 0; i < sizes[0] * sizes[1]; ++i)
    target[i * bits / 8] |= code(i) << (i * bits % 8);
  return {DType::UInt8, {sizes[0], sizes[1] * bits / 8}, std::move(bytes)};
}

/// The codes run from `-lowest` to `lowest - 1`.
float nearest_step(float x, float inverse_scale, float lowest) {
  constexpr float kDropsFraction = 0x1.8p23F;
  return std::clamp(x * inverse_scale, -lowest, lowest - 1) + kDropsFraction - kDropsFraction;
}

/// The value of the largest magnitude goes to the lowest code or near it, since that has no
/// opposite. For each such choice of codes, the best scale is that of least squares.
float best_scale(std::span<const float> block, float lowest) {
  const float extreme = std::ranges::max(block, {}, [](float x) { return std::abs(x); });
  if (std::abs(extreme) < op::BlockMatMul::kLeastMagnitude) return 0;
  double best = 0;
  double best_gain = 0;
  for (const float beyond : {0.0F, -0.3F, 0.3F, -0.6F, 0.6F, -1.0F}) {
    double products = 0;
    double squares = 0;
    for (const float x : block) {
      const double step = nearest_step(x, -(lowest + beyond) / extreme, lowest);
      products += step * x;
      squares += step * step;
    }
    if (products * products <= best_gain * squares) continue;
    best_gain = products * products / squares;
    best = products / squares;
  }
  return static_cast<float>(best);
}

}  // namespace

BlockMatrix BlockMatrix::of(Builder& builder, int64_t bits, Value bytes, Value scales,
                            Value zeros) {
  zeros = exactly_as(builder, Encoding::of(builder, zeros, zeros).zero, {DType::UInt8});
  return {bits, bytes, exactly_as(builder, scales, {DType::Float16, DType::BFloat16}),
          builder.rank(zeros) == 0 ? builder.reshape(zeros, {1, 1})
                                   : builder.broadcast(zeros, builder.shape(scales))};
}

BlockMatrix BlockMatrix::of_integers(Builder& builder, const Tensor& integers, Value scales,
                                     Value zeros) {
  const std::span<const uint8_t> stored = integers.elements<uint8_t>();
  const bool is_signed = integers.dtype() == DType::Int8;
  const auto value = [&](int64_t i) { return is_signed ? (stored[i] ^ 128) - 128 : stored[i]; };
  int lowest = INT8_MAX;
  int highest = INT8_MIN;
  for (int64_t i = 0; i < integers.count(); ++i) {
    lowest = std::min(lowest, value(i));
    highest = std::max(highest, value(i));
  }
  if (!is_signed) lowest = 0;
  const int64_t bits = highest - lowest < 4 ? 2 : (highest - lowest < 16 ? 4 : 8);
  const Tensor bytes = packed(integers.sizes(), bits, [&](int64_t i) { return value(i) - lowest; });
  return of(builder, bits, builder.constant(bytes), scales,
            builder.apply(Subtract, builder.cast(zeros, DType::Float32), Formula(lowest)));
}

BlockMatrix BlockMatrix::nearest_to(Builder& builder, const Tensor& matrix, int64_t bits) {
  const int64_t rows = matrix.sizes()[0];
  const int64_t depth = matrix.sizes()[1];
  const int64_t blocks = ceil_div(depth, kBlock);
  const auto lowest = static_cast<float>(int64_t{1} << (bits - 1));
  const auto block_at = [&](int64_t block) {
    const int64_t start = block % blocks * kBlock;
    return matrix.elements<float>().subspan(block / blocks * depth + start,
                                            std::min(kBlock, depth - start));
  };
  std::vector<float> scales(rows * blocks);
  for (int64_t i = 0; i < rows * blocks; ++i) scales[i] = best_scale(block_at(i), lowest);
  // Bfloat16 has the range of float32, and the codes make up for the digits that it lacks.
  for (float& scale : scales)
    scale = std::bit_cast<float>((std::bit_cast<uint32_t>(scale) + 0x8000U) & 0xFFFF0000U);
  std::vector<uint8_t> codes(rows * blocks * kBlock, static_cast<uint8_t>(lowest));
  for (int64_t i = 0; i < rows * blocks; ++i) {
    const float inverse = scales[i] != 0 ? 1 / scales[i] : 0;
    std::ranges::transform(block_at(i), &codes[i * kBlock], [&](float x) {
      return static_cast<uint8_t>(nearest_step(x, inverse, lowest) + lowest);
    });
  }
  const Tensor bytes =
      packed({rows, blocks * kBlock}, static_cast<int64_t>(std::bit_ceil<uint64_t>(bits)),
             [&](int64_t i) { return codes[i]; });
  return of(builder, bits, builder.constant(bytes),
            builder.constant(Tensor::of_floats({rows, blocks}, scales)),
            builder.constant(Tensor::scalar(DType::Float32, lowest)));
}

Value unpack_codes(Builder& builder, Value bytes, int64_t bits) {
  Ints shifts;
  for (int64_t shift = 0; shift + bits <= 8; shift += bits) shifts.push_back(shift);
  if (shifts.size() == 1) return bytes;
  Shape shape = builder.shape(bytes);
  require(!shape.empty(), "packed codes need an axis");
  shape.emplace_back(1);
  const Value shifted = builder.apply(
      ShiftRight,
      {builder.reshape(bytes, shape),
       builder.constant(Tensor::of_integers(DType::UInt8, {std::ssize(shifts)}, shifts))});
  shape.pop_back();
  shape.back() = shape.back() * std::ssize(shifts);
  return builder.reshape(builder.apply(And, shifted, Formula((int64_t{1} << bits) - 1)), shape);
}

Value multiply_by_rows(Builder& builder, Value x, const BlockMatrix& matrix, bool rounds_input) {
  const op::BlockMatMul product{matrix.bits, rounds_input};
  const Ints bytes = builder.sizes(matrix.bytes);
  Shape shape = builder.shape(x);
  const int64_t depth = shape.back().value();
  const Value rows = builder.reshape(x, {element_count(shape, 0, std::ssize(shape) - 1), depth});
  Values operands = {builder.pad(rows, {0, 0}, {0, bytes[1] * product.codes_per_byte() - depth})};
  for (const Value part : {matrix.bytes, matrix.scales, matrix.zeros})
    operands.push_back(builder.transpose(part, {1, 0}));
  shape.back() = bytes[0];
  return builder.reshape(builder.add(product, operands), shape);
}

Value look_up_rows(Builder& builder, const BlockMatrix& matrix, Value rows) {
  const auto picked = [&](Value table) { return builder.add(op::Gather{0}, {table, rows}); };
  const Value codes = unpack_codes(builder, picked(matrix.bytes), matrix.bits);
  const Dim blocks = builder.shape(matrix.scales)[1];
  const auto in_blocks = [&](Value x) {
    Shape shape = builder.shape(x);
    const Dim each = shape.back() / blocks;
    shape.back() = blocks;
    shape.push_back(each);
    return builder.cast(builder.reshape(x, shape), DType::Float32);
  };
  const Value zeros = element_count(builder.shape(matrix.zeros)) == 1
                          ? builder.cast(builder.reshape(matrix.zeros, {}), DType::Float32)
                          : in_blocks(picked(matrix.zeros));
  const Value steps = builder.apply(Subtract, {in_blocks(codes), zeros});
  return builder.reshape(builder.apply(Multiply, {steps, in_blocks(picked(matrix.scales))}),
                         builder.shape(codes));
}

}  // namespace nncc::quantization
