// Factors are computed in double, as in LiteRT: that decides the last bit.

#include "compiler/quantization/arithmetic.h"

namespace nncc::quantization {
namespace {

using enum ScalarOp;
using op::Rounding;

std::vector<double> reals_of(const Builder& builder, Value value) {
  const std::optional<Tensor> known = builder.constant_value(value);
  if (!known) fail("rounding away from zero needs constant scales");
  return known->reals();
}

double scale_of(const Builder& builder, const Encoding& encoding) {
  return reals_of(builder, encoding.scale)[0];
}

Value lite_requantize(Builder& builder, const Stored& x, const Destination& to) {
  const double factor = scale_of(builder, x.encoding) / scale_of(builder, to.encoding);
  return finish_in_fixed_point(builder, centred(builder, x, DType::Int32), {FixedPoint::of(factor)},
                               to);
}

Value lite_finish_product(Builder& builder, const Sums& sums, const Destination& to) {
  const double left = reals_of(builder, sums.left_scale)[0];
  std::vector<double> factors = reals_of(builder, sums.right_scale);
  for (double& factor : factors) factor = left * factor / scale_of(builder, to.encoding);
  if (sums.is_fully_connected) {
    const Tensor scales = Tensor::of_reals(DType::Float64, {std::ssize(factors)}, factors);
    return builder.pointwise(
        op::Quantize{Rounding::Away, true},
        {builder.cast(sums.integers, DType::Float64), builder.constant(scales), to.encoding.zero});
  }
  std::vector<FixedPoint> fixed;
  for (const double factor : factors) fixed.push_back(FixedPoint::of(factor));
  return finish_in_fixed_point(builder, sums.integers, fixed, to);
}

Value lite_combine(Builder& builder, ScalarOp op, const Stored& a, const Stored& b,
                   const Destination& to) {
  const double left = scale_of(builder, a.encoding);
  const double right = scale_of(builder, b.encoding);
  const double result = scale_of(builder, to.encoding);
  if (op == Multiply) {
    return finish_in_fixed_point(
        builder,
        builder.apply(op, {centred(builder, a, DType::Int32), centred(builder, b, DType::Int32)}),
        {FixedPoint::of(left * right / result)}, to);
  }
  const double headroom = is_byte(builder.dtype(a.integers)) ? 0x1p20 : 0x1p15;
  const double common = 2 * std::max(left, right);
  const auto aligned = [&](const Stored& x, double scale) {
    const Value steps = centred(builder, x, DType::Int32);
    if (2 * scale == common) return builder.apply(Multiply, steps, headroom / 2);
    return rescale(builder, builder.apply(Multiply, steps, headroom),
                   {FixedPoint::of(scale / common)});
  };
  return finish_in_fixed_point(builder, builder.apply(op, {aligned(a, left), aligned(b, right)}),
                               {FixedPoint::of(common / (headroom * result))}, to);
}

/// The integers are averaged as they are, with no regard to their zero point.
Value lite_average_pool(Builder& builder, const op::Pool& pool, const Stored& x,
                        const Destination& to) {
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

}  // namespace

Value finish_in_fixed_point(Builder& builder, Value x, const std::vector<FixedPoint>& factors,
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

const Arithmetic kLiteArithmetic = {lite_requantize, lite_finish_product, lite_combine,
                                    lite_average_pool};

}  // namespace nncc::quantization
