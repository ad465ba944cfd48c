// Exact arithmetic that needs loops or tables. It is freestanding, and becomes part of each kernel
// that calls it, lane by lane, for the arguments that its vector code cannot take.

#include <stdint.h>  // NOLINT(modernize-deprecated-headers): there is no C++ library here.

namespace {

constexpr double kPi = 0x1.921fb54442d18p+1;

/// The bits of 1 / pi, of which the first 64 lie before the point.
constexpr uint32_t kInversePi[] = {
    0,          0,          0x517cc1b7, 0x27220a94, 0xfe13abe8, 0xfa9a6ee0, 0x6db14acc, 0x9e21c820,
    0xff28b1d5, 0xef5de2b0, 0xdb92371d, 0x2126e970, 0x03249775, 0x04e8c90e, 0x7f0ef58e, 0x5894d39f,
    0x74411afa, 0x975da242, 0x74ce3813, 0x5a2fbf20, 0x9cc8eb1c, 0xc1a99cfa, 0x4e422fc5, 0xdefc941d,
    0x8ffc4bff, 0xef02cc07, 0xf79788c5, 0xad05368f, 0xb69b3f67, 0x93e584db, 0xa7a31fb3, 0x4f2ff516,
    0xba93dd63, 0xf5f2f8bd, 0x9e839cfb, 0xc5294975, 0x35fdafd8, 0x8fc6ae84, 0x2b019823, 0x7e3db5d5};

/// An angle as a share of a turn, so that whole turns overflow.
constexpr int kAngleBits = 128;
using Angle = unsigned _BitInt(kAngleBits);
constexpr Angle kQuarterTurn = Angle{1} << (kAngleBits - 2);

/// Of 2^exponent radians, for an exponent from -63 on.
Angle angle_of_power(int exponent) {
  const int first_bit = exponent + 63;
  const uint32_t* const words = kInversePi + first_bit / 32;
  Angle angle = 0;
  for (int i = 0; i < kAngleBits / 32; ++i) {
    const uint64_t pair = uint64_t{words[i]} << 32 | words[i + 1];
    angle = angle << 32 | static_cast<uint32_t>(pair >> (32 - first_bit % 32));
  }
  return angle;
}

bool is_finite(double x) { return __builtin_fabs(x) < __builtin_inf(); }

bool is_second_half(Angle angle) { return angle >> (kAngleBits - 1) != 0; }

}  // namespace

/// An angle of at most a quarter turn that has the sine of x + half_turns * pi. `half_turns` is 0
/// or 1/2, and the result counts only where |x| is at least 1. This is Payne and Hanek's method.
extern "C" double nncc_reduce_angle(double x, double half_turns) {
  if (!is_finite(x)) return __builtin_nan("");
  if (__builtin_fabs(x) < 1) return x;
  constexpr uint64_t kLeadingBit = uint64_t{1} << 52;
  const auto bits = __builtin_bit_cast(uint64_t, __builtin_fabs(x));
  const int exponent = static_cast<int>(bits >> 52) - 1075;
  const uint64_t mantissa = bits % kLeadingBit + kLeadingBit;
  // The mantissa brings further bits of the power's angle into sight.
  const Angle further = angle_of_power(exponent + 64) << 64 >> 64;
  Angle angle = angle_of_power(exponent) * mantissa + (further * mantissa >> 64);
  if (x < 0) angle = -angle;
  if (half_turns != 0) angle += kQuarterTurn;
  if (is_second_half(angle + kQuarterTurn)) angle = 2 * kQuarterTurn - angle;
  const bool is_negative = is_second_half(angle);
  if (is_negative) angle = -angle;
  double turns = 0;
  for (int i = 0; i < kAngleBits / 32; ++i, angle >>= 32)
    turns = (turns + static_cast<uint32_t>(angle)) * 0x1p-32;
  return turns * (is_negative ? -2 * kPi : 2 * kPi);
}

/// fmod of two magnitudes, by long division. Each of its steps is exact.
extern "C" double nncc_remainder(double dividend, double divisor) {
  if (!is_finite(dividend) || !(divisor > 0)) return __builtin_nan("");
  int doublings = 0;
  for (; divisor + divisor <= dividend; ++doublings) divisor += divisor;
  for (; doublings >= 0; --doublings, divisor *= 0.5) {
    if (dividend >= divisor) dividend -= divisor;
  }
  return dividend;
}
