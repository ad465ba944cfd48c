#include "compiler/ir/hand_made.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace nncc {
namespace {

/// About one trained weight in eight is within this by chance.
constexpr double kMostComplexity = 1 << 20;

/// The numerator times the denominator of the fraction that `weight` is. Infinite beyond the above.
double complexity_of(double weight) {
  const double magnitude = std::abs(weight);
  // The convergents of its continued fraction are the nearest fractions of their size.
  std::pair<double, double> earlier{0, 1};
  std::pair<double, double> fraction{1, 0};
  double rest = magnitude;
  while (std::isfinite(rest)) {
    const double whole = std::floor(rest);
    rest = 1 / (rest - whole);
    earlier = std::exchange(fraction, {whole * fraction.first + earlier.first,
                                       whole * fraction.second + earlier.second});
    const auto [numerator, denominator] = fraction;
    if (numerator * denominator > kMostComplexity) break;
    // Dividing by a sum in float32, or multiplying by its reciprocal, can be off by a step.
    constexpr double kSlack = 2e-7;
    if (std::abs(numerator / denominator - magnitude) <= kSlack * magnitude)
      return numerator * denominator;
  }
  // Binomial filters have long numerators, over a power of two.
  const double scaled = magnitude * 0x1p16;
  return magnitude < 1 && scaled == std::floor(scaled) ? kMostComplexity
                                                       : std::numeric_limits<double>::infinity();
}

template <typename T>
bool has_simple_column(std::span<const T> weights, size_t columns) {
  for (size_t column = 0; column < columns; ++column) {
    double complexity = 0;
    // The fewer weights a filter has, the simpler they must be to rule out chance.
    double allowed = 4;
    for (size_t at = column; at < weights.size() && std::isfinite(complexity); at += columns) {
      if (weights[at] == 0) continue;
      complexity = std::max(complexity, complexity_of(weights[at]));
      allowed = std::min(8 * allowed, kMostComplexity);
    }
    if (complexity > 0 && complexity <= allowed) return true;
  }
  return false;
}

}  // namespace

bool has_hand_made_filter(const Tensor& weights) {
  const auto columns = static_cast<size_t>(weights.sizes().back());
  if (weights.dtype() == DType::Float64)
    return has_simple_column(weights.elements<double>(), columns);
  // Weights of float16 are all simple fractions. No pass narrows those that are hand-made.
  return weights.dtype() == DType::Float32 && has_simple_column(weights.elements<float>(), columns);
}

}  // namespace nncc
