#include <numbers>

#include "schedules/halide/math/parts.h"
#include "schedules/halide/placeholders.h"

namespace nncc::math {
namespace {

using std::numbers::pi;

/// An angle of at most a quarter turn that has the sine of x + half_turns * pi.
Expr reduced_angle(const Expr& x, double half_turns) {
  const bool is_single = Format(x).is_single;
  const Expr wide = Halide::cast<double>(x);
  const Format format(wide);
  // pi in parts. All but the last have so few bits that their multiples are exact up to `limit`.
  const Coefficients parts = is_single ? Coefficients{0x1.921fb5p+1, 3.178650954705639338e-8}
                                       : Coefficients{0x1.921fb544p+1, 0x1.0b4611a6p-33,
                                                      0x1.3198a2ep-68, 0x1.b839a252049c1p-103};
  const double limit = is_single ? 0x1p24 : 0x1p20;
  const Whole n(wide * format.real(std::numbers::inv_pi) + format.real(half_turns), 0);
  Expr rest = wide;
  for (const double part : parts)
    rest = rest + (n.value - format.real(half_turns)) * format.real(-part);
  const Expr angle = format.from_bits(format.bits(rest) ^ n.bits << 63);
  return cast(x.type(), rarely(!(abs(wide) < format.real(limit)), "nncc_reduce_angle", wide,
                               format.real(half_turns), angle));
}

/// x^first / first! - x^(first + 2) / (first + 2)! + ..., for x up to an eighth of a turn.
Expr alternating_series(const Expr& x, int first) {
  const Format format(x);
  Coefficients series;
  double coefficient = 1;
  for (int power = first + 2; power <= (format.is_single ? 9 : 17); power += 2)
    series.push_back(coefficient /= -power * (power - 1));
  const Expr leading = first == 0 ? format.real(1) : x;
  return leading + leading * (x * x) * polynomial(x * x, series);
}

Expr shifted_sine(const Expr& x, double half_turns) {
  const Format format(x);
  const Expr angle = reduced_angle(x, half_turns);
  const Expr size = abs(angle);
  // Near its peak it is a cosine, which is exactly 1 there and nowhere more.
  return format.signed_like(select(size < format.real(pi / 4), alternating_series(size, 1),
                                   alternating_series(format.real(pi / 2) - size, 0)),
                            angle);
}

}  // namespace

Expr sin(const Expr& x) { return shifted_sine(x, 0); }
Expr cos(const Expr& x) { return shifted_sine(x, 0.5); }

Expr remainder(const Expr& x, const Expr& y) {
  const Expr a = abs(Halide::cast<double>(x));
  const Expr b = abs(Halide::cast<double>(y));
  const Format wide(a);
  Expr is_easy = a < b;
  Expr easy = a;
  if (Format(x).is_single) {
    // A float64 holds the product of such a quotient and a float32.
    is_easy = a / b < wide.real(0x1p28) && b < wide.real(kInfinity);
    easy = a - math::floor(a / b) * b;
  }
  return Format(x).signed_like(cast(x.type(), rarely(!is_easy, "nncc_remainder", a, b, easy)), x);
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
