#include "frontends/tensorflow/integers/fixed_math.h"

#include <bit>
#include <cmath>
#include <numbers>

namespace nncc::tensorflow {
namespace {

using enum ScalarOp;

/// A real number with `fraction` bits after the point.
double fixed(double real, int fraction = 31) { return std::round(std::ldexp(real, fraction)); }

Term saturated(const Term& x) { return clamped(x, INT32_MIN, INT32_MAX); }

/// a * b / 2^31, with ties rounded up. Their bits before the point add up.
Term times(const Term& a, const Term& b) { return (a * b + 0x1p30).apply(ShiftRight, a.of(31)); }
Term times(const Term& a, double b) { return times(a, a.of(b)); }

/// x * 2^bits, rounded down.
Term shifted(const Term& x, const Term& bits) {
  return x.apply(ShiftLeft, bits.apply(Max, x.of(0)))
      .apply(ShiftRight, (-bits).apply(Max, x.of(0)));
}

/// 1 / (1 + x), from and to Q0.31, by three of Newton's steps in Q2.29.
Term inverse_of_one_plus(const Term& x) {
  const Term half = (x + 0x1p31).apply(ShiftRight, x.of(1));
  Term guess = times(half, fixed(-32.0 / 17, 29)) + fixed(48.0 / 17, 29);
  for (int step = 0; step < 3; ++step)
    guess = guess + saturated(times(guess, x.of(0x1p29) - times(half, guess)) * 4);
  return saturated(guess * 2);
}

}  // namespace

Term clamped(const Term& x, double lowest, double highest) {
  return x.apply(Max, x.of(lowest)).apply(Min, x.of(highest));
}

Term shifted_right(const Term& x, int bits) {
  if (bits == 0) return x;
  const Term sign = x.apply(ShiftRight, x.of(static_cast<double>(8 * byte_size(x.dtype()) - 1)));
  return (x + std::ldexp(0.5, bits) + sign).apply(ShiftRight, x.of(bits));
}

Term rescaled(const Term& x, double factor) {
  if (factor == 1) return x;
  const Term signed_x = factor < 0 ? -x : x;
  return {x.builder,
          quantization::rescale(*x.builder, signed_x.value, {FixedPoint::of(std::abs(factor))})};
}

Term rescaled(const Term& x, const Term& multiplier, const Term& exponent) {
  const Term power = exponent.cast(DType::Int32);
  const Term grown = x.apply(ShiftLeft, power.apply(Max, x.of(0)));
  const Term product = grown.apply(MultiplyHigh, multiplier.cast(DType::Int32));
  // Unlike op::Rescale, this takes a product of all 31 bits, and any distance.
  const Term halves = product.apply(Abs).apply(ShiftRight, -power - 1);
  const Term size = (halves + 1).apply(ShiftRight, x.of(1));
  return power.below(0).picks(product.below(0).picks(-size, size), product);
}

Term highest_bit(const Term& x, int bits) {
  Term place = x.of(0);
  for (unsigned step = std::bit_ceil(static_cast<unsigned>(bits)) / 2; step > 0; step /= 2) {
    const Term higher = place + step;
    place = x.apply(ShiftRight, higher).below(1).picks(place, higher);
  }
  return place;
}

Term exponential(const Term& x) {
  // A series around -1/8 for the part within a quarter, and then a factor for each higher bit.
  constexpr double kQuarter = 0x1p24;
  const Term within = x.apply(And, x.of(kQuarter - 1)) - kQuarter;
  const Term offset = within * 32 + 0x1p28;
  const Term square = times(offset, offset);
  const Term higher = shifted_right(times(square, square), 2) + times(square, offset);
  const Term series = offset + shifted_right(times(higher, fixed(1.0 / 3)) + square, 1);
  const double centre = fixed(std::exp(-0.125));
  Term result = times(series, centre) + centre;
  const Term quarters = within - x;
  for (int bit = 0; bit < 7; ++bit) {
    const Term is_clear = quarters.apply(And, x.of(std::ldexp(kQuarter, bit))).equals(0);
    result = is_clear.picks(result, times(result, fixed(std::exp(-std::ldexp(0.25, bit)))));
  }
  return x.equals(0).picks(x.of(INT32_MAX), result);
}

Term logarithm(const Term& x) {
  // x is r * 2^power, where the power is in Q6.25, and r is within a factor 2^(1/4) of 2^(-1/4).
  const double root_of_half = fixed(std::sqrt(0.5));
  const Term top = highest_bit(x, 64);
  const Term lower_top =
      highest_bit(times(x.apply(Min, x.of(INT32_MAX)), root_of_half), 32).apply(Max, top - 1);
  const Term r = saturated(times(shifted(x, x.of(30) - top), root_of_half) * 2)
                     .apply(Min, saturated(shifted(x, x.of(30) - lower_top)));
  const Term power = ((top - 19) * 0x1p25 + 0x1p23).apply(Max, (lower_top - 18) * 0x1p25 - 0x1p23);
  // A rational function of r.
  const double centre = fixed(std::pow(0.5, 0.25));
  const double root = std::pow(2, 0.25);
  const Term mean = (r + (centre + 1)).apply(ShiftRight, x.of(1));
  const Term q = (r - centre) * 2;
  const Term square = times(q, q);
  const Term above = times(q, r) + times(times(q, square), fixed(11.0 / 240 * root));
  const Term below = times(mean, q + times(square, fixed(root / 20)) + fixed(2 / root - root)) +
                     times(q, fixed(root / 4));
  const Term rest = times(shifted_right(above, 6), inverse_of_one_plus(below));
  return saturated((times(power, fixed(std::numbers::ln2)) + rest) * 2);
}

template <typename Real>
Ints sample_curve(const std::function<Real(Real)>& function, std::pair<Real, int64_t> from,
                  Real to) {
  constexpr int kPieces = 512;
  const Real first = from.first * static_cast<Real>(INT16_MIN - from.second);
  const Real last = from.first * static_cast<Real>(INT16_MAX - from.second);
  const Real width = (last - first) / kPieces;
  const Real to_steps = 65536 / (to * INT16_MAX - to * INT16_MIN);
  const auto steps_at = [&](Real x) { return function(x) * to_steps; };
  Ints table;
  const auto add = [&](Real steps) {
    table.push_back(steps < INT16_MAX ? static_cast<int64_t>(std::max<Real>(steps, INT16_MIN))
                                      : INT16_MAX);
  };
  for (int piece = 0; piece < kPieces; ++piece) {
    // Each point gives way by half of the error in the middle of its piece.
    const Real start = first + static_cast<Real>(piece) * width;
    const Real own = std::round(steps_at(start));
    const Real straight =
        std::round((steps_at(first + static_cast<Real>(piece + 1) * width) + own) / 2);
    add(own - std::round((straight - std::round(steps_at(start + width / 2))) / 2));
  }
  add(std::round(steps_at(last)));
  return table;
}

template Ints sample_curve(const std::function<float(float)>&, std::pair<float, int64_t>, float);
template Ints sample_curve(const std::function<double(double)>&, std::pair<double, int64_t>,
                           double);

Term interpolated(const Term& x, const Ints& table) {
  Builder& builder = *x.builder;
  const Value points =
      builder.constant(Tensor::of_integers(DType::Int32, {std::ssize(table)}, table));
  const auto point = [&](double first) {
    const Term index = x.apply(ShiftRight, x.of(7)) + first;
    return Term{&builder, builder.add(op::Gather{0}, {points, index.value})};
  };
  const Term rise = (point(257) - point(256)) * x.apply(And, x.of(127));
  return point(256) + (rise + 64).apply(ShiftRight, x.of(7));
}

Factor reciprocal(const Term& x) {
  const Term top = highest_bit(x, 64);
  return {inverse_of_one_plus(shifted(x, x.of(31) - top) - 0x1p31), -top};
}

Factor inverse_square_root(const Term& x) {
  // By pairs of bits into [2^27, 2^29), and then five of Newton's steps in Q3.28.
  const Term pairs = (x.of(28) - highest_bit(x, 64)).apply(ShiftRight, x.of(1));
  const Term half = shifted_right(shifted(x, pairs * 2).apply(ShiftRight, x.of(1)), 1);
  Term guess = x.of(0x1p28);
  for (int step = 0; step < 5; ++step) {
    const Term cube = saturated(times(times(guess, guess), guess) * 64);
    guess = saturated((times(guess, 0x1.8p28) - times(half, cube)) * 8);
  }
  const Term exponent = pairs - 11;
  const Term multiplier = times(guess, fixed(std::sqrt(0.5)));
  const Term is_small = x.below(2);
  return {
      is_small.picks(x.of(INT32_MAX), multiplier.apply(ShiftLeft, exponent.apply(Max, x.of(0)))),
      is_small.picks(x.of(0), exponent.apply(Min, x.of(0)))};
}

}  // namespace nncc::tensorflow
