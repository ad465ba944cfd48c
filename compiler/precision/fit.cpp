#include "compiler/precision/fit.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace nncc {
namespace {

/// Float16 has no value between 0 and this, and all its values are multiples of it.
constexpr float kLeastHalf = 0x1p-24F;

bool is_half(float x) {
  constexpr uint32_t kDroppedBits = (1U << 13U) - 1;
  const float steps = x / kLeastHalf;
  return (std::bit_cast<uint32_t>(x) & kDroppedBits) == 0 && std::abs(x) <= kLargestHalf &&
         steps == std::trunc(steps);
}

/// Trained weights use all the digits of their type, and a filter or a table of indices does not.
bool uses_last_digit(float x) { return (std::bit_cast<uint32_t>(x) >> 13U & 1U) != 0; }

}  // namespace

double largest_magnitude(const Tensor& constant) {
  float largest = 0;
  for (const float x : constant.elements<float>()) {
    if (std::isnan(x)) return std::numeric_limits<double>::infinity();
    largest = std::max(largest, std::abs(x));
  }
  return largest;
}

bool fits_halves(const Tensor& constant) {
  // From here on, the spacing of the denormals adds little to the usual rounding.
  constexpr double kLeastRootMeanSquare = 0x1p-14;
  double squares = 0;
  for (const double x : constant.elements<float>()) squares += x * x;
  const double mean = squares / static_cast<double>(constant.count());
  return largest_magnitude(constant) <= kLargestHalf &&
         (squares == 0 || mean >= kLeastRootMeanSquare * kLeastRootMeanSquare);
}

bool is_worth_keeping_short(const Tensor& constant) {
  constexpr int64_t kLeastValues = 512;
  if (constant.dtype() != DType::Float32 || constant.count() < kLeastValues) return false;
  const std::span<const float> values = constant.elements<float>();
  return std::ranges::all_of(values, is_half) && std::ranges::any_of(values, uses_last_digit);
}

}  // namespace nncc
