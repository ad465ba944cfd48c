#include "schedules/packings/winograd_matrices.h"

#include <array>
#include <cmath>
#include <span>

#include "support/error.h"

namespace nncc {
namespace {

constexpr std::array<double, kLargestWinogradTile - 1> kPoints = {0, 1, -1, 2, -2, 0.5, -0.5};
/// All coefficients of their transforms are exact in float16.
constexpr std::array<double, kLargestHalfTile - 1> kHalfPoints = {0, 0.625, -0.625, 1.5, -1.5};

/// The rising coefficients of the product of (x - point) over all points but number `skipped`.
std::vector<double> vanishing_polynomial(std::span<const double> points, size_t skipped) {
  std::vector<double> coefficients(points.size() + 1, 0);
  coefficients[0] = 1;
  for (size_t i = 0; i < points.size(); ++i) {
    if (i == skipped) continue;
    double lower = 0;
    for (double& coefficient : coefficients)
      lower = std::exchange(coefficient, lower - points[i] * coefficient);
  }
  return coefficients;
}

}  // namespace

int64_t winograd_denominator(int64_t points) {
  constexpr std::array<int64_t, kLargestIntegerTile> kDenominators = {1, 1, 1, 2, 6, 24};
  return kDenominators.at(points - 1);
}

WinogradMatrices winograd_matrices(int64_t outputs, int64_t taps, DType rounded_to) {
  const int64_t size = outputs + taps - 1;
  ensure(outputs >= 1 && taps >= 1 && size <= kLargestWinogradTile, "no such Winograd tile");
  const bool takes_half_points =
      rounded_to == DType::Float16 && size > 4 && size <= kLargestHalfTile;
  const auto points = takes_half_points ? std::span(kHalfPoints).first(size - 1)
                                        : std::span(kPoints).first(size - 1);
  WinogradMatrices matrices{
      {}, Matrix(size, std::vector(taps, 0.0)), Matrix(outputs, std::vector(size, 0.0))};
  for (size_t j = 0; j < points.size(); ++j) {
    double norm = 1;
    for (const double other : points) norm *= other == points[j] ? 1 : points[j] - other;
    // The weights at the outer points of a large tile would otherwise be denormals of float16.
    const double largest = std::max(std::abs(std::pow(points[j], taps - 1)), 1.0) / std::abs(norm);
    const double scale = rounded_to == DType::Float16 && size > kLargestHalfTile
                             ? std::ldexp(1, -std::ilogb(largest) - 1)
                             : 1;
    for (int k = 0; k < taps; ++k) matrices.weights[j][k] = std::pow(points[j], k) / norm * scale;
    for (int i = 0; i < outputs; ++i) matrices.output[i][j] = std::pow(points[j], i) / scale;
  }
  for (size_t j = 0; j <= points.size(); ++j)
    matrices.input.push_back(vanishing_polynomial(points, j));
  matrices.weights.back().back() = 1;
  matrices.output.back().back() = 1;
  return matrices;
}

}  // namespace nncc
