#include "compiler/ops/resampling.h"

#include <algorithm>
#include <cmath>

namespace nncc::op {
namespace {

double filter_weight(const Resampling& resampling, double offset) {
  const double x = std::abs(offset) / resampling.stretch;
  if (resampling.filter == Filter::Nearest) return 1;
  if (resampling.filter == Filter::Linear) return std::max(0.0, 1 - x);
  // Keys' cubic convolution kernel.
  const double a = resampling.cubic_coefficient;
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

}  // namespace

ResizeTables make_resize_tables(const Resampling& resampling, std::span<const double> centres,
                                int64_t input_size, DType dtype) {
  const double radius = (resampling.filter == Filter::Cubic ? 2 : 1) * resampling.stretch;
  const int64_t taps = resampling.filter == Filter::Nearest
                           ? 1
                           : 2 * saturate_to_integer(std::ceil(radius), DType::Int32);
  const Ints sizes = {std::ssize(centres), taps};
  check_limits({dtype, to_shape(sizes)});
  Ints positions;
  std::vector<double> weights;
  for (const double centre : centres) {
    const int64_t first = saturate_to_integer(std::floor(centre), DType::Int32) - (taps - 1) / 2;
    double total = 0;
    for (int64_t position = first; position < first + taps; ++position) {
      positions.push_back(std::clamp<int64_t>(position, 0, input_size - 1));
      const bool dropped = resampling.exclude_outside && position != positions.back();
      weights.push_back(
          dropped ? 0 : filter_weight(resampling, static_cast<double>(position) - centre));
      total += weights.back();
    }
    for (double& weight : std::span(weights).last(taps)) weight = total == 0 ? 0 : weight / total;
  }
  return {Tensor::of_integers(DType::Int32, sizes, positions),
          Tensor::of_reals(dtype, sizes, weights)};
}

}  // namespace nncc::op
