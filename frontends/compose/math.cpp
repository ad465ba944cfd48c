#include "frontends/compose/math.h"

#include <limits>
#include <numbers>

#include "frontends/compose/term.h"

namespace nncc::compose {
namespace {

using enum ScalarOp;
using std::numbers::pi;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// Beyond this, 1 is lost beside a square, which may also overflow.
constexpr double kLarge = 1e9;

/// For x from 0 to 1. Halving the angle twice makes Taylor's series short.
Term small_arctangent(Term x) {
  const auto square_plus_one = [](Term t) { return t.apply(MultiplyLoosely, t) + 1; };
  // A quarter of a denormal would lose bits, so the divisors are halved instead.
  const Term first = (square_plus_one(x).apply(Sqrt) + 1) * 0.5;
  const Term second = (square_plus_one(x / first * 0.5).apply(Sqrt) + 1) * 0.5;
  const Term fourfold = x / (first * second);
  const Term square = fourfold * fourfold * (-1.0 / 16);
  int power = x.dtype() == DType::Float64 ? 23 : 11;
  Term sum = x.of(1.0 / power);
  while ((power -= 2) > 0) sum = sum.apply(MultiplyLoosely, square) + 1.0 / power;
  return fourfold * sum;
}

/// Also true for -0.
Term has_minus_sign(Term x) { return x.below(0).apply(Or, (x.of(1) / x).below(0)); }

Term with_sign_of(Term magnitude, Term x) { return has_minus_sign(x).picks(-magnitude, magnitude); }

Term log1p_of(Term x) {
  // The quotient makes up for what rounding did to the sum.
  const Term sum = x + 1;
  const Term corrected = sum.apply(Log) * (x / (sum - 1));
  return sum.equals(1).apply(Or, x.equals(kInfinity)).picks(x, corrected);
}

Term towards_zero(Term x) { return x.below(0).picks(x.apply(Ceil), x.apply(Floor)); }

/// Whether a truncated remainder is not also the floored one.
Term needs_flooring(Term remainder, Term divisor) {
  return remainder.below(0).equals(divisor.below(0)).apply(Or, remainder.equals(0)).apply(Not);
}

}  // namespace

Value is_nan(Builder& builder, Value x) {
  return builder.apply(Not, {builder.apply(Equal, {x, x})});
}

Value is_infinite(Builder& builder, Value x) {
  return builder.apply(Equal, builder.apply(Abs, {x}), kInfinity);
}

Value is_finite(Builder& builder, Value x) {
  return builder.apply(Less, builder.apply(Abs, {x}), kInfinity);
}

Value sign(Builder& builder, Value x) {
  const Term t{&builder, x};
  return t.of(0).below(t).picks(t.of(1), t.below(0).picks(t.of(-1), t)).value;
}

Value square(Builder& builder, Value x) { return builder.apply(Multiply, {x, x}); }

Value reciprocal(Builder& builder, Value x) {
  return builder.apply(Divide, {builder.scalar(x, 1), x});
}

Value reciprocal_sqrt(Builder& builder, Value x) {
  return reciprocal(builder, builder.apply(Sqrt, {x}));
}

Value truncated_divide(Builder& builder, Value x, Value y) {
  const Term quotient = Term{&builder, x} / Term{&builder, y};
  return (is_float(quotient.dtype()) ? towards_zero(quotient) : quotient).value;
}

Value truncated_remainder(Builder& builder, Value x, Value y) {
  return builder.apply(Remainder, {x, y});
}

Value floor_divide(Builder& builder, Value x, Value y) {
  const Term divisor{&builder, y};
  const Term quotient = Term{&builder, x} / divisor;
  if (is_float(quotient.dtype())) return quotient.apply(Floor).value;
  const Term remainder{&builder, truncated_remainder(builder, x, y)};
  return needs_flooring(remainder, divisor).picks(quotient - 1, quotient).value;
}

Value floor_remainder(Builder& builder, Value x, Value y) {
  const Term divisor{&builder, y};
  const Term remainder{&builder, truncated_remainder(builder, x, y)};
  return needs_flooring(remainder, divisor).picks(remainder + divisor, remainder).value;
}

Value integer_power(Builder& builder, Value base, Value exponent) {
  // From 64 on, any power overflows but those of 0, 1 and -1, which depend on the last bit alone.
  constexpr int kBits = 7;
  const Term given = Term{&builder, exponent}.cast(DType::Int64);
  const auto has_bit = [&](const Term& x, int bit) {
    return builder.cast(builder.apply(And, x.value, 1 << bit), DType::Bool);
  };
  const Term large = given.of(64) + Term{&builder, builder.apply(And, given.value, 1)};
  const Term bounded = given.below(0).picks(large, given.below(64).picks(given, large));
  Term power{&builder, base};
  Term result = power.of(1);
  for (int bit = 0; bit < kBits; ++bit, power = power * power)
    result = Term{&builder, has_bit(bounded, bit)}.picks(result * power, result);
  const Term is_unit = Term{&builder, base}.apply(Abs).equals(1);
  return given.below(0).picks(is_unit.picks(result, result.of(0)), result).value;
}

Value log_add_exp(Builder& builder, Value x, Value y) {
  const Term larger{&builder, builder.apply(Max, {x, y})};
  const Term gap = Term{&builder, builder.apply(Min, {x, y})} - larger;
  return Term{&builder, is_finite(builder, larger.value)}
      .picks(larger + gap.apply(Softplus), larger)
      .value;
}

Value log1p(Builder& builder, Value x) { return log1p_of({&builder, x}).value; }

Value tan(Builder& builder, Value x) {
  return builder.apply(Divide, {builder.apply(Sin, {x}), builder.apply(Cos, {x})});
}

Value atan2(Builder& builder, Value y, Value x) {
  const Term rise = Term{&builder, y}.apply(Abs);
  const Term run = Term{&builder, x}.apply(Abs);
  // Two zeros or two infinities have no quotient.
  const Term slope = rise.equals(run).picks(rise.equals(0).picks(rise.of(0), rise.of(1)),
                                            rise.apply(Min, run) / rise.apply(Max, run));
  Term angle = small_arctangent(slope);
  angle = run.below(rise).picks(angle.of(pi / 2) - angle, angle);
  angle = has_minus_sign({&builder, x}).picks(angle.of(pi) - angle, angle);
  return with_sign_of(angle, {&builder, y}).value;
}

Value atan(Builder& builder, Value x) { return atan2(builder, x, builder.scalar(x, 1)); }

Value asin(Builder& builder, Value x) {
  const Term t{&builder, x};
  return atan2(builder, x, ((t.of(1) - t) * (t + 1)).apply(Sqrt).value);
}

Value acos(Builder& builder, Value x) {
  const Term t{&builder, x};
  return atan2(builder, ((t.of(1) - t) * (t + 1)).apply(Sqrt).value, x);
}

Value cosh(Builder& builder, Value x) {
  // In two halves, since exp overflows a little before cosh does.
  const Term root = (Term{&builder, x}.apply(Abs) * 0.5).apply(Exp);
  return (root * 0.5 * root + root.of(0.5) / (root * root)).value;
}

Value sinh(Builder& builder, Value x) {
  return builder.apply(Multiply, {builder.apply(Tanh, {x}), cosh(builder, x)});
}

Value asinh(Builder& builder, Value x) {
  const Term t = Term{&builder, x}.apply(Abs);
  const Term usual = log1p_of(t + t * t / ((t * t + 1).apply(Sqrt) + 1));
  return with_sign_of(t.below(kLarge).picks(usual, t.apply(Log) + std::numbers::ln2), {&builder, x})
      .value;
}

Value acosh(Builder& builder, Value x) {
  const Term t{&builder, x};
  const Term usual = log1p_of(t - 1 + (t - 1).apply(Sqrt) * (t + 1).apply(Sqrt));
  return t.below(kLarge).picks(usual, t.apply(Log) + std::numbers::ln2).value;
}

Value atanh(Builder& builder, Value x) {
  const Term t = Term{&builder, x}.apply(Abs);
  return with_sign_of(log1p_of(t * 2 / (t.of(1) - t)) * 0.5, {&builder, x}).value;
}

}  // namespace nncc::compose
