#include <numbers>

#include "schedules/halide/math/parts.h"

namespace nncc::math {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// A positive x as m * 2^e, with m between sqrt(1/2) and sqrt(2).
std::pair<Expr, Expr> mantissa_and_exponent(const Expr& x) {
  const Format format(x);
  const Expr is_denormal = x < format.real(std::ldexp(1, 1 - format.bias));
  const Expr normal = select(is_denormal, x * format.real(format.first_whole()), x);
  const Expr root_half = format.bits(format.real(std::numbers::sqrt2 / 2));
  const Expr moved = format.bits(normal) + (format.bits(format.real(1)) - root_half);
  const Expr fraction =
      moved & format.word((uint64_t{1} << static_cast<unsigned>(format.fraction_bits)) - 1);
  return {format.from_bits(fraction + root_half),
          cast(format.type, Halide::cast<int>(moved >> format.fraction_bits)) -
              select(is_denormal, format.real(format.bias + format.fraction_bits),
                     format.real(format.bias))};
}

/// Half the bits of a float64, so that a product of two is exact.
constexpr int kHalfBits = 26;

/// A float64 with more bits: the sum of two, of which the second is far smaller.
struct Extended {
  Expr high;
  Expr low;
};

/// Of a positive and finite float64, to 64 bits. The high part has kHalfBits.
Extended extended_log(const Expr& x) {
  const Format format(x);
  const Expr one = format.real(1);
  const Expr two = format.real(2);
  const Expr three = format.real(3);
  const auto [m, e] = mantissa_and_exponent(x);
  // ln m = 2 atanh((m - 1) / (m + 1)). That quotient is s + excess, where s has an exact cube.
  const Expr quotient = (m - one) / (m + one);
  const Expr s = format.leading(quotient, 17);
  const Expr divisor = format.leading(m + one, kHalfBits);
  const Expr excess = (((m - one) - s * divisor) - s * (m - (divisor - one))) / (m + one);
  const Expr cube = s * s * s;
  const Expr third = format.leading(cube / three, kHalfBits);
  Coefficients series;
  for (int power = 5; power <= 25; power += 2) series.push_back(1.0 / power);
  // What is left of atanh(s) after s + third, and what the excess adds to it.
  const Expr rest = (cube - three * third) / three + cube * (s * s) * polynomial(s * s, series);
  const Expr small =
      two * rest + log_ratio(excess / (one - s * quotient), 0x1p-16) + e * format.real(kLn2Low);
  const Expr octaves = e * format.real(kLn2High);
  const Expr high = format.leading(octaves + two * s + two * third + small, kHalfBits);
  return {high, (((octaves - high) + two * s) + two * third) + small};
}

/// With so little error before the last rounding that powers which a float64 can hold are exact.
Expr extended_exp(const Extended& x) {
  const Format format(x.high);
  const Expr one = format.real(1);
  const Whole n((x.high + x.low) * format.real(std::numbers::log2e), 2 * format.bias);
  const Expr high = x.high + n.value * format.real(-kLn2High);
  const Expr low = x.low + n.value * format.real(-kLn2Low);
  const Expr rest = high + low;
  const Coefficients series = exp_series(format, 1);
  const Expr curve = rest * rest * polynomial(rest, {series.begin() + 2, series.end()});
  const Expr line = one + high;
  return times_power_of_two(line + ((((one - line) + high) + low) + curve), n);
}

/// For x from 0 on. exp magnifies the error of a large argument, so that needs more bits.
Expr pow_of_magnitude(const Expr& x, const Expr& y) {
  const Format format(x);
  if (format.is_single)
    return cast(format.type,
                math::exp(Halide::cast<double>(y) * math::log(Halide::cast<double>(x))));
  const auto [high, low] = extended_log(x);
  const Expr y_high = format.leading(y, kHalfBits);
  const Expr logarithm =
      select(x == format.real(0), format.real(-kInfinity), x < format.real(kInfinity), high, x);
  const Expr rough = y * logarithm;
  return select(abs(rough) < format.real(800),
                extended_exp({y_high * high, (y - y_high) * high + y * low}),
                at_least(rough * format.real(kInfinity), 0));
}

Expr is_whole(const Expr& x) { return math::round(x) == x; }

/// Exponents that a few multiplications and square roots give.
std::optional<Expr> pow_of_constant(const Expr& x, double y) {
  const Format format(x);
  if (y == 0) return format.real(1);
  if (y == 1) return x;
  if (y == 2) return x * x;
  if (y == 3) return x * x * x;
  if (y == 4) return (x * x) * (x * x);
  if (y == -1) return format.real(1) / x;
  if (y != 0.5 && y != 0.75 && y != -0.5) return std::nullopt;
  // Unlike sqrt, pow takes -0 and -infinity as positive.
  const Expr root =
      sqrt(select(x == format.real(-kInfinity), format.real(kInfinity), x + format.real(0)));
  if (y == 0.75) return root * sqrt(root);
  return y > 0 ? root : format.real(1) / root;
}

}  // namespace

Expr log(const Expr& x) {
  const Format format(x);
  const auto [m, e] = mantissa_and_exponent(x);
  const Expr small =
      log_ratio((m - format.real(1)) / (m + format.real(1)), 0.172) + e * format.real(kLn2Low);
  const Expr finite = select(x < format.real(kInfinity), small + e * format.real(kLn2High), x);
  return select(x == format.real(0), format.real(-kInfinity),
                select(x < format.real(0), format.real(kNan), finite));
}

Expr pow(const Expr& x, const Expr& y) {
  if (const std::optional<double> constant = Halide::Internal::as_const_float(y)) {
    if (const std::optional<Expr> simple = pow_of_constant(x, *constant)) return *simple;
  }
  const Format format(x);
  const Expr is_one = y == format.real(0) || abs(x) == format.real(1);
  const Expr magnitude = select(is_one, format.real(1), pow_of_magnitude(abs(x), y));
  const Expr is_odd = is_whole(y) && !is_whole(y * format.real(0.5));
  const Expr is_undefined = x < format.real(0) && format.real(-kInfinity) < x && !is_whole(y);
  return select(is_undefined, format.real(kNan),
                select(is_odd, format.signed_like(magnitude, x), magnitude));
}

}  // namespace nncc::math
