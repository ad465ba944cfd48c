// Whether a scale is computed in float or in double is as in LiteRT: it decides the last bit.

#include <bit>
#include <cmath>

#include "compiler/quantization/arithmetic.h"

namespace nncc::quantization {
namespace {

using enum ScalarOp;
using op::Rounding;

/// multiplier * 2^(exponent - 31).
struct FixedPoint {
  int64_t multiplier = 0;
  int exponent = 0;

  static FixedPoint of(double real) {
    require(real >= 0 && real < 0x1p30, "its scales give the factor {}, which is out of range",
            real);
    FixedPoint fixed;
    fixed.multiplier = std::llround(std::frexp(real, &fixed.exponent) * 0x1p31);
    if (fixed.multiplier > INT32_MAX) fixed = {fixed.multiplier / 2, fixed.exponent + 1};
    return fixed.exponent < -31 ? FixedPoint() : fixed;
  }
};

std::vector<double> reals_of(const Builder& builder, Value value) {
  const std::optional<Tensor> known = builder.constant_value(value);
  if (!known) fail("rounding away from zero needs constant scales");
  return known->reals();
}

double scale_of(const Builder& builder, const Encoding& encoding) {
  return reals_of(builder, encoding.scale)[0];
}

/// One factor, or one for each index of the last axis.
Value rescale(Builder& builder, Value x, const std::vector<FixedPoint>& factors,
              Rounding rounding = Rounding::Away) {
  const auto each = [&](const auto& part) {
    Ints values;
    for (const FixedPoint& factor : factors) values.push_back(part(factor));
    return builder.constant(Tensor::of_integers(
        DType::Int32, values.size() > 1 ? Ints{std::ssize(values)} : Ints(), values));
  };
  const Value growth = each([](FixedPoint f) { return int64_t{1} << std::max(f.exponent, 0); });
  return builder.pointwise(
      op::Rescale{rounding},
      {builder.apply(Multiply, {x, growth}), each([](FixedPoint f) { return f.multiplier; }),
       each([](FixedPoint f) { return std::max(-f.exponent, 0); })});
}

Value finish(Builder& builder, Value x, const std::vector<FixedPoint>& factors,
             const Destination& to) {
  const DType dtype = builder.dtype(to.encoding.zero);
  const auto lowest = static_cast<double>(lowest_integer(dtype));
  // Only negative ties tell the two roundings apart, and Up is the cheaper.
  const bool drops_negatives = to.is_rectified || reals_of(builder, to.encoding.zero)[0] == lowest;
  Value y = rescale(builder, x, factors, drops_negatives ? Rounding::Up : Rounding::Away);
  y = builder.apply(Add, {y, builder.cast(to.encoding.zero, DType::Int32)});
  y = builder.apply(Min, builder.apply(Max, y, lowest),
                    static_cast<double>(highest_integer(dtype)));
  return builder.cast(y, dtype);
}

Value requantize(Builder& builder, const Stored& x, const Destination& to) {
  const double factor = scale_of(builder, x.encoding) / scale_of(builder, to.encoding);
  return finish(builder, centred(builder, x, DType::Int32), {FixedPoint::of(factor)}, to);
}

Value finish_product(Builder& builder, const Sums& sums, const Destination& to) {
  const double left = reals_of(builder, sums.left_scale)[0];
  const bool is_fully_connected = sums.origin == Sums::Origin::FullyConnected;
  const bool multiplies_in_float =
      sums.origin == Sums::Origin::MatMul ||
      (!is_fully_connected && builder.dtype(to.encoding.zero) == DType::UInt8);
  std::vector<double> factors = reals_of(builder, sums.right_scale);
  for (double& factor : factors) {
    factor = (multiplies_in_float ? static_cast<float>(left * factor) : left * factor) /
             scale_of(builder, to.encoding);
  }
  if (is_fully_connected) {
    const Tensor scales = Tensor::of_reals(DType::Float64, {std::ssize(factors)}, factors);
    return builder.pointwise(
        op::Quantize{Rounding::Away, true},
        {builder.cast(sums.integers, DType::Float64), builder.constant(scales), to.encoding.zero});
  }
  std::vector<FixedPoint> fixed;
  for (const double factor : factors) fixed.push_back(FixedPoint::of(factor));
  return finish(builder, sums.integers, fixed, to);
}

Value combine(Builder& builder, ScalarOp op, const Stored& a, const Stored& b,
              const Destination& to) {
  const double left = scale_of(builder, a.encoding);
  const double right = scale_of(builder, b.encoding);
  const double result = scale_of(builder, to.encoding);
  if (op == Multiply) {
    const float factor = static_cast<float>(left * right) / static_cast<float>(result);
    return finish(
        builder,
        builder.apply(op, {centred(builder, a, DType::Int32), centred(builder, b, DType::Int32)}),
        {FixedPoint::of(factor)}, to);
  }
  constexpr double kHeadroom = 1 << 20;
  const double common = 2 * std::max(left, right);
  const auto aligned = [&](const Stored& x, double scale) {
    const Value steps = centred(builder, x, DType::Int32);
    if (2 * scale == common) return builder.apply(Multiply, steps, kHeadroom / 2);
    return rescale(builder, builder.apply(Multiply, steps, kHeadroom),
                   {FixedPoint::of(scale / common)});
  };
  return finish(builder, builder.apply(op, {aligned(a, left), aligned(b, right)}),
                {FixedPoint::of(common / (kHeadroom * result))}, to);
}

/// The integers are averaged as they are, with no regard to their zero point.
Value average_pool(Builder& builder, const op::Pool& pool, const Stored& x, const Destination& to) {
  if (x.encoding != to.encoding || pool.kind != op::PoolKind::Average)
    return kFloatArithmetic.average_pool(builder, pool, x, to);
  const auto [sums, taps] = sum_windows(builder, pool, x.integers);
  const Value zero = builder.scalar(x.integers, 0);
  const Value counts = Encoding::of(builder, builder.apply(Max, taps, 1), zero).scale;
  const Value wide_counts = builder.cast(counts, DType::Float64);
  // This much too large a factor moves ties away from zero, and no other quotient across a tie.
  constexpr double kNudge = 1 + 0x1p-20;
  constexpr int64_t kMostNudgedTaps = 1024;
  if (product(pool.kernel) > kMostNudgedTaps)
    return quantize(builder, builder.cast(sums, DType::Float64), {wide_counts, zero},
                    Rounding::Away);
  const Value factors = builder.apply(Divide, {builder.scalar(wide_counts, kNudge), wide_counts});
  return builder.pointwise(
      op::Quantize{Rounding::Even, true},
      {builder.cast(sums, DType::Float32), builder.cast(factors, DType::Float32), zero});
}

Value mean(Builder& builder, const Stored& x, const Ints& axes, const Destination& to) {
  const int64_t count = element_count(permuted(builder.shape(x.integers), axes)).value();
  FixedPoint factor =
      FixedPoint::of(scale_of(builder, x.encoding) / scale_of(builder, to.encoding));
  const int shift = std::min(static_cast<int>(std::bit_width(static_cast<uint64_t>(count))) - 1,
                             31 + factor.exponent);
  factor = {(factor.multiplier << shift) / count, factor.exponent - shift};
  return finish(builder, sum_centred(builder, x, axes), {factor}, to);
}

}  // namespace

const Arithmetic kLiteArithmetic = {requantize, finish_product, combine, average_pool, mean};

}  // namespace nncc::quantization
