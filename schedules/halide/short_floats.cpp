#include "schedules/halide/short_floats.h"

namespace nncc {
namespace {

using Halide::Expr;

Expr word(uint32_t value) { return Expr(value); }

constexpr uint32_t kInfinity = 0x7f800000;
/// Between the exponent biases of float32 and float16.
constexpr uint32_t kRebias = (127U - 15U) << 23U;

/// Drops the low `count` bits, rounding.
Expr round_off(const Expr& bits, uint32_t count) {
  return (bits + word((1U << (count - 1)) - 1) + (bits >> word(count) & word(1))) >> word(count);
}

}  // namespace

Expr widen_float(DType from, const Expr& bits) {
  const Expr wide = Halide::cast<uint32_t>(bits);
  if (from == DType::BFloat16) return Halide::reinterpret<float>(wide << word(16));
  const Expr magnitude = wide & word(0x7fff);
  const Expr moved = magnitude << word(13);
  const Expr small = Halide::cast<float>(Halide::cast<int32_t>(magnitude)) * 0x1p-24F;
  const Expr result =
      select(magnitude < word(0x400), Halide::reinterpret<uint32_t>(small),
             magnitude < word(0x7c00), moved + word(kRebias), moved | word(kInfinity));
  return Halide::reinterpret<float>(result | (wide & word(0x8000)) << word(16));
}

Expr narrow_float(DType to, const Expr& x) {
  const Expr bits = Halide::reinterpret<uint32_t>(x);
  const Expr magnitude = bits & word(0x7fffffff);
  const Expr is_nan = magnitude > word(kInfinity);
  Expr result = select(is_nan, word(0x7fc0), round_off(magnitude, 16));
  if (to == DType::Float16) {
    // Beside one half, the last place of a float32 is that of a denormal float16.
    const Expr small = Halide::reinterpret<uint32_t>(Halide::reinterpret<float>(magnitude) + 0.5F) -
                       word(0x3f000000);
    result = select(is_nan, word(0x7e00), magnitude < word(kRebias + (1U << 23U)), small,
                    min(round_off(magnitude - word(kRebias), 13), word(0x7c00)));
  }
  return Halide::cast<uint16_t>(result | (bits >> word(16) & word(0x8000)));
}

Expr convert_half(Halide::Type to, const Expr& x, const CpuModel& cpu) {
  const Halide::Type from = x.type();
  if (from == to) return x;
  if (from.bits() == to.bits()) return reinterpret(to, x);
  if (!cpu.converts_halves)
    return to.bits() == 32 ? widen_float(DType::Float16, x) : narrow_float(DType::Float16, x);
  const Halide::Type half = Halide::Float(16);
  return to.bits() == 32 ? cast(to, convert_half(half, x, cpu))
                         : convert_half(to, cast(half, x), cpu);
}

}  // namespace nncc
