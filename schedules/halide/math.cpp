#include "schedules/halide/math.h"

#include <cmath>
#include <limits>
#include <numbers>

namespace nncc::math {
namespace {

using Halide::Expr;
using Coefficients = std::vector<double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
// ln 2 in two parts; the first has few enough bits that its product with an exponent is exact.
constexpr double kLn2High = 0x1.62e4p-1;
constexpr double kLn2Low = 1.42860682030941723212e-6;

/// The binary format of an expression's type.
struct Format {
  explicit Format(const Expr& x)
      : type(x.type()),
        is_single(type.bits() == 32),
        fraction_bits(is_single ? 23 : 52),
        bias(is_single ? 127 : 1023) {}

  Expr real(double value) const { return Halide::Internal::make_const(type, value); }
  Expr word(uint64_t value) const {
    return Halide::Internal::make_const(Halide::UInt(type.bits()), value);
  }
  Expr bits(const Expr& x) const { return reinterpret(Halide::UInt(type.bits()), x); }
  Expr from_bits(const Expr& x) const { return reinterpret(type, x); }
  Expr sign_bit() const { return word(uint64_t{1} << (type.bits() - 1U)); }
  /// `magnitude`, which is not negative, with the sign of `x`.
  Expr signed_like(const Expr& magnitude, const Expr& x) const {
    return from_bits(bits(magnitude) | (bits(x) & sign_bit()));
  }
  /// From here on, floats are whole numbers.
  double first_whole() const { return std::ldexp(1, fraction_bits); }

  Halide::Type type;
  bool is_single;
  int fraction_bits;
  int bias;
};

Expr polynomial(const Expr& x, const Coefficients& rising) {
  const Format format(x);
  Expr sum = format.real(rising.back());
  for (auto c = rising.rbegin() + 1; c != rising.rend(); ++c) sum = sum * x + format.real(*c);
  return sum;
}

// A NaN passes through these.
Expr at_most(const Expr& x, double bound) {
  return select(Format(x).real(bound) < x, Format(x).real(bound), x);
}
Expr at_least(const Expr& x, double bound) {
  return select(x < Format(x).real(bound), Format(x).real(bound), x);
}

/// exp(x) = half_power * (2 + twice_excess). Halving the power of two keeps it finite for the
/// largest results.
struct Exponential {
  Expr half_power;
  Expr twice_excess;
};

Exponential split_exponential(const Expr& x) {
  const Format format(x);
  // Adding `shift` rounds to a whole number, and leaves the biased exponent in the low bits.
  const Expr shift = format.real(1.5 * format.first_whole() + format.bias - 1);
  const Expr shifted = x * format.real(std::numbers::log2e) + shift;
  const Expr n = shifted - shift;
  const Expr r = (x + n * format.real(-kLn2High)) + n * format.real(-kLn2Low);

  // (exp(r) - 1) / r: a minimax fit for single precision, Taylor's series for double.
  Coefficients series = {1, 0.500000006, 0.166665426, 0.0416662807, 0.00836664674, 0.00139465572};
  if (!format.is_single) {
    series = {1};
    while (series.size() < 13)
      series.push_back(series.back() / static_cast<double>(series.size() + 1));
  }
  for (double& coefficient : series) coefficient *= 2;
  return {format.from_bits(format.bits(shifted) << format.fraction_bits),
          polynomial(r, series) * r};
}

/// ln((1 + s) / (1 - s)), for |s| up to `largest`.
Expr log_ratio(const Expr& s, double largest) {
  const double precision = std::ldexp(1, -Format(s).fraction_bits - 2);
  Coefficients series;
  for (int power = 1; std::pow(largest, power - 1) / power > precision; power += 2) {
    series.push_back(2.0 / power);
  }
  return s * polynomial(s * s, series);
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

Expr negate(const Expr& x) {
  const Format format(x);
  return format.from_bits(format.bits(x) ^ format.sign_bit());
}

Expr exp(const Expr& x) {
  const Format format(x);
  // At the lower bound the power of two is 0, and at the upper bound the product overflows.
  const auto [half_power, twice_excess] =
      split_exponential(at_least(at_most(x, (format.bias + 1.25) * std::numbers::ln2),
                                 (0.75 - format.bias) * std::numbers::ln2));
  return half_power * (twice_excess + format.real(2));
}

Expr log(const Expr& x) {
  const Format format(x);
  // x = m * 2^e, with m between sqrt(1/2) and sqrt(2).
  const Expr root_half = format.bits(format.real(std::numbers::sqrt2 / 2));
  const Expr moved = format.bits(x) + (format.bits(format.real(1)) - root_half);
  const Expr e = cast(format.type, Halide::cast<int>(moved >> format.fraction_bits) - format.bias);
  const Expr fraction =
      moved & format.word((uint64_t{1} << static_cast<unsigned>(format.fraction_bits)) - 1);
  const Expr m = format.from_bits(fraction + root_half);
  const Expr small =
      log_ratio((m - format.real(1)) / (m + format.real(1)), 0.172) + e * format.real(kLn2Low);
  const Expr finite = select(x < format.real(kInfinity), small + e * format.real(kLn2High), x);
  return select(x == format.real(0), format.real(-kInfinity),
                select(x < format.real(0), format.real(kNan), finite));
}

Expr tanh(const Expr& x) {
  const Format format(x);
  const Expr magnitude = at_most(abs(x), 20);
  const auto [half_power, twice_excess] = split_exponential(magnitude + magnitude);
  const Expr expm1 = half_power * twice_excess + (half_power * format.real(2) - format.real(1));
  return format.signed_like(expm1 / (expm1 + format.real(2)), x);
}

Expr erf(const Expr& x) {
  if (!Format(x).is_single) {
    // The series of erf(x) * exp(x^2), whose terms are all positive. From 6 on, erf is 1.
    constexpr int kTerms = 104;
    const Format format(x);
    const Expr bounded = at_most(abs(x), 6);
    const Expr square = bounded * bounded;
    Expr sum = format.real(1);
    for (int term = kTerms; term > 0; --term)
      sum = format.real(1) + sum * (square * format.real(2.0 / (2 * term + 1)));
    return format.signed_like(at_most(format.real(2 * std::numbers::inv_sqrtpi) * bounded * sum *
                                          math::exp(negate(square)),
                                      1),
                              x);
  }
  // A minimax fit of erf(x) / x in x^2, up to where erf rounds to 1.
  const Expr square = x * x;
  const Expr ratio = abs(x) *
                     polynomial(square, {1.12837917, 0.185141516, 0.0542494387, 0.00383946837,
                                         0.000376966452, 4.6147343e-06, -1.28293623e-08}) /
                     polynomial(square, {1, 0.497410804, 0.113880431, 0.0154324766, 0.00130197354,
                                         6.24508398e-05});
  return Format(x).signed_like(select(3.925F < abs(x), 1.0F, at_most(ratio, 1)), x);
}

Expr sigmoid(const Expr& x) {
  const Expr one = Format(x).real(1);
  return one / (one + math::exp(negate(x)));
}

Expr softplus(const Expr& x) {
  const Expr small = math::exp(negate(abs(x)));
  return at_least(x, 0) + log_ratio(small / (small + Format(x).real(2)), 1.0 / 3);
}

Expr pow(const Expr& x, const Expr& y) {
  if (const std::optional<double> constant = Halide::Internal::as_const_float(y)) {
    if (const std::optional<Expr> simple = pow_of_constant(x, *constant)) return *simple;
  }
  const Format format(x);
  // In double precision, because exp magnifies the rounding error of a large argument.
  const Expr logarithm = Halide::cast<double>(y) * math::log(Halide::cast<double>(abs(x)));
  const Expr is_one = y == format.real(0) || abs(x) == format.real(1);
  const Expr magnitude = select(is_one, format.real(1), cast(format.type, math::exp(logarithm)));
  const Expr is_odd = is_whole(y) && !is_whole(y * format.real(0.5));
  const Expr is_undefined = x < format.real(0) && format.real(-kInfinity) < x && !is_whole(y);
  return select(is_undefined, format.real(kNan),
                select(is_odd, format.signed_like(magnitude, x), magnitude));
}

Expr round(const Expr& x) {
  const Format format(x);
  const Expr shift = format.real(format.first_whole());
  return select(abs(x) < shift, format.signed_like((abs(x) + shift) - shift, x), x);
}

Expr floor(const Expr& x) {
  const Expr nearest = math::round(x);
  return select(x < nearest, nearest - Format(x).real(1), nearest);
}

}  // namespace nncc::math
