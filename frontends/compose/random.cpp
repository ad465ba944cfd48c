#include "frontends/compose/random.h"

#include <cmath>
#include <numbers>

#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/compose/term.h"

namespace nncc::compose {
namespace {

using enum ScalarOp;

Term random_bits(Builder& builder, const Shape& shape, uint32_t seed) {
  return {&builder, builder.random(shape, seed)};
}

Term fraction(const Term& bits) { return bits.cast(DType::Float32) * 0x1p-24; }

/// x * (coefficient(0) + coefficient(1) * x^2 + ...), which reaches float32's precision here.
Term odd_series(const Term& x, double (*coefficient)(int)) {
  constexpr int kLastTerm = 6;
  Term sum = x.of(coefficient(kLastTerm));
  for (int term = kLastTerm - 1; term >= 0; --term) sum = sum * (x * x) + coefficient(term);
  return sum * x;
}

/// Of a fraction of at least 2^-24.
Term negative_logarithm(Term x) {
  Term doublings = x.of(0);
  for (const int step : {16, 8, 4, 2, 1}) {
    const Term fits = x.below(std::ldexp(1, -step));
    x = fits.picks(x * std::ldexp(1, step), x);
    doublings = fits.picks(doublings + step, doublings);
  }
  return doublings * std::numbers::ln2 +
         odd_series((-x + 1) / (x + 1), [](int term) { return 2.0 / (2 * term + 1); });
}

double sine_coefficient(int term) {
  return term == 0 ? 1 : -sine_coefficient(term - 1) / (2 * term * (2 * term + 1));
}

}  // namespace

Value normal(Builder& builder, const Shape& shape, uint32_t seed) {
  // Box and Muller's method. Odd numerators keep both fractions off their ends.
  const auto draw = [&] {
    const Term bits = random_bits(builder, shape, seed);
    return fraction(bits.apply(Or, bits.of(1)));
  };
  const Term radius = (negative_logarithm(draw()) * 2).apply(Sqrt);
  return (radius * odd_series((draw() - 0.5) * std::numbers::pi, sine_coefficient)).value;
}

Value uniform(Builder& builder, const Shape& shape, DType dtype, uint32_t seed) {
  require(is_float(dtype), "cannot draw fractions of {}", name_of(dtype));
  // With a 24th bit, the sum with 1 could round up to 2.
  const auto draw = [&] {
    const Term bits = random_bits(builder, shape, seed);
    return fraction(bits.apply(And, bits.of(-2)));
  };
  const Term first = draw();
  if (dtype == DType::Float32) return first.value;
  if (dtype == DType::Float64) return (first.cast(dtype) + draw().cast(dtype) * 0x1p-23).value;
  const double steps = dtype == DType::Float16 ? 0x1p10 : 0x1p7;
  return ((first * steps).apply(Floor) / steps).cast(dtype).value;
}

Value uniform_integers(Builder& builder, const Shape& shape, Value low, Value high, uint32_t seed) {
  const Term first{&builder, builder.reshape(low, {})};
  const Term end{&builder, builder.reshape(high, {})};
  builder.check(first.below(end).value, "the range of integers is empty" + builder.in_source());
  const Term fraction{&builder, uniform(builder, shape, DType::Float64, seed)};
  const Term width = end.cast(DType::Float64) - first.cast(DType::Float64);
  const Term drawn = (fraction * width).cast(DType::UInt64).cast(first.dtype()) + first;
  return drawn.apply(Min, end - 1).value;
}

Value truncated_normal(Builder& builder, const Shape& shape, uint32_t seed) {
  // All of these are outside for one element in five million, which then gets the mean.
  constexpr int kDraws = 5;
  Term kept{&builder, builder.constant(Tensor::scalar(DType::Float32, 0))};
  for (int draw = 0; draw < kDraws; ++draw) {
    const Term x{&builder, normal(builder, shape, seed)};
    kept = x.apply(Abs).below(2).picks(x, kept);
  }
  return kept.value;
}

Value sample_classes(Builder& builder, Value logits, const Dim& samples, uint32_t seed) {
  const Shape sizes = builder.shape(logits);
  require(sizes.size() == 2, "expected [batch, classes], and got shape {}", sizes);
  const Term given = Term{&builder, insert_axes(builder, logits, {1})}.cast(DType::Float32);
  // The largest logit with Gumbel's noise is a sample. Huge ones would swallow that noise.
  const Term relative = given - Term{&builder, builder.reduce(Max, given.value, {2})};
  const Term drawn{&builder, uniform(builder, {sizes[0], samples, sizes[1]}, DType::Float32, seed)};
  const Term noisy = relative - (-(drawn + 0x1p-24).apply(Log)).apply(Log);
  return drop_axes(builder, position_of_extreme(builder, noisy.value, Max, 2, false), {2});
}

}  // namespace nncc::compose
