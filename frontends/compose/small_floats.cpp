#include "frontends/compose/small_floats.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "frontends/compose/lookup.h"
#include "frontends/compose/math.h"
#include "frontends/compose/term.h"

namespace nncc::compose {
namespace {

using enum ScalarOp;
using enum SmallFloat::Specials;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kFloatInfinity = std::numeric_limits<float>::infinity();
constexpr int kFractionBits = 23;

Term as(DType dtype, const Term& x) {
  return {x.builder, x.builder->add(op::BitCast{dtype}, {x.value})};
}
Term masked(const Term& x, int32_t mask) {
  const Term bits = as(DType::Int32, x);
  return bits.apply(And, bits.of(mask));
}

Value to_power_of_two(const Term& x, const SmallFloat& type, bool saturates,
                      PowerRounding rounding) {
  constexpr int32_t kOne = 1 << kFractionBits;
  constexpr int32_t kNanCode = UINT8_MAX;
  const Term bits = masked(x, INT32_MAX).apply(Min, masked(x.of(kFloatInfinity), INT32_MAX));
  const int32_t nudge =
      rounding == PowerRounding::Up ? kOne - 1 : (rounding == PowerRounding::Down ? 0 : kOne / 2);
  // The least power is a denormal, half of the way to the next code.
  const Term is_least =
      bits.below(rounding == PowerRounding::Nearest ? kOne / 4 * 3 : kOne / 2 + 1);
  Term code = is_least.picks(bits.of(0), (bits + nudge).apply(ShiftRight, bits.of(kFractionBits)));
  code = saturates ? code.apply(Min, code.of(kNanCode - 1))
                   : bits.below(kOne * 0.5).picks(code.of(kNanCode), code);
  return decode(*x.builder, x.equals(x).picks(code, code.of(kNanCode)).value, type);
}

}  // namespace

std::vector<float> SmallFloat::values() const {
  const int magnitudes = 1 << (exponent_bits + fraction_bits);
  const int steps = 1 << fraction_bits;
  std::vector<float> all;
  for (int code = 0; code < 1 << bits(); ++code) {
    const auto [exponent, fraction] = std::div(code % magnitudes, steps);
    const bool is_denormal = exponent == 0 && fraction_bits > 0;
    float value = std::ldexp(static_cast<float>(fraction + (is_denormal ? 0 : steps)),
                             exponent + (is_denormal ? 1 : 0) - bias - fraction_bits);
    if (specials == AsIeee && exponent == magnitudes / steps - 1)
      value = fraction == 0 ? kFloatInfinity : kNan;
    if (specials == NanAtTheEnd && code % magnitudes == magnitudes - 1) value = kNan;
    if (specials == NanForNegativeZero && code == magnitudes) value = kNan;
    all.push_back(code < magnitudes ? value : -value);
  }
  return all;
}

Value decode(Builder& builder, Value codes, const SmallFloat& type) {
  const std::vector<float> values = type.values();
  return builder.add(op::Gather{0},
                     {builder.constant(Tensor::of_floats({std::ssize(values)}, values)),
                      builder.cast(codes, DType::Int32)});
}

Value encode(Builder& builder, Value values, const SmallFloat& type) {
  Ints keys;
  Ints codes;
  int64_t nan = -1;
  const std::vector<float> all = type.values();
  for (int64_t code = 0; code < std::ssize(all); ++code) {
    const int64_t steps = int64_t{1} << type.fraction_bits;
    // Of several NaNs with one sign, the quiet one with no payload.
    if (std::isnan(all[code]) && type.specials == AsIeee && code % steps != steps / 2) continue;
    if (std::isnan(all[code]) && nan < 0) nan = code;
    keys.push_back(std::bit_cast<int32_t>(all[code]));
    codes.push_back(code);
  }
  return look_up(
      builder, as(DType::Int32, {&builder, values}).value,
      Tensor::of_integers(DType::Int32, {std::ssize(keys)}, keys),
      builder.constant(Tensor::of_integers(DType::UInt8, {std::ssize(codes)}, codes)),
      builder.constant(Tensor::of_integers(DType::UInt8, {}, Ints{std::max<int64_t>(nan, 0)})));
}

Value round_to(Builder& builder, Value value, const SmallFloat& type, bool saturates,
               PowerRounding rounding) {
  const Term x = Term{&builder, value}.cast(DType::Float32);
  if (type.fraction_bits == 0) return to_power_of_two(x, type, saturates, rounding);
  const double largest = std::ranges::max(
      type.values(), {}, [](float each) { return std::isfinite(each) ? each : 0; });
  const Term magnitude = x.apply(Abs).apply(Min, x.of(2 * largest));
  const Term power = as(DType::Float32, masked(magnitude, std::bit_cast<int32_t>(kFloatInfinity)));
  const Term step =
      power.apply(Max, x.of(std::ldexp(1, 1 - type.bias))) * std::ldexp(1, -type.fraction_bits);
  const Term nearest = (magnitude / step).apply(Round) * step;
  const double beyond = saturates || type.specials == None
                            ? largest
                            : (type.specials == AsIeee ? kFloatInfinity : kNan);
  const Term bounded = x.of(largest).below(nearest).picks(x.of(beyond), nearest);
  Term result = as(DType::Float32, as(DType::Int32, bounded).apply(Or, masked(x, INT32_MIN)));
  if (type.specials == NanForNegativeZero) result = result.equals(0).picks(x.of(0), result);
  return x.equals(x).picks(result, type.specials == None ? x.of(-0.0) : x).value;
}

}  // namespace nncc::compose
