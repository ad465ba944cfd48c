#include "compiler/types/compare.h"

#include <cmath>
#include <limits>

namespace nncc {
namespace {

constexpr double kDefaultShareOfLargest = 5e-4;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

double distance(double got, double expected) {
  if (got == expected || (std::isnan(got) && std::isnan(expected))) return 0;
  return std::isfinite(got) && std::isfinite(expected) ? std::abs(got - expected) : kInfinity;
}

Ints coordinates_of(int64_t index, const Ints& sizes) {
  Ints coordinates = dense_strides(sizes);
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    coordinates[axis] = index / coordinates[axis] % sizes[axis];
  return coordinates;
}

}  // namespace

Comparison compare(const Tensor& got, const Tensor& expected, const Tolerance& tolerance) {
  const bool are_floats = is_float(got.dtype()) && is_float(expected.dtype());
  if (got.sizes() != expected.sizes() || (!are_floats && got.dtype() != expected.dtype())) {
    return {fmt::format("got {}, expected {}", to_string(got.type()), to_string(expected.type())),
            kInfinity};
  }
  const std::vector<double> values = got.reals();
  const std::vector<double> wanted = expected.reals();
  double largest = std::numeric_limits<double>::min();
  for (const double value : wanted)
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  // Products flush denormals, and the evaluator does not.
  const double absolute = tolerance.absolute.value_or(kDefaultShareOfLargest * largest +
                                                      std::numeric_limits<float>::min());
  const int64_t width = byte_size(got.dtype());

  Comparison comparison;
  int64_t differing = 0;
  int64_t worst = 0;
  for (int64_t i = 0; i < got.count(); ++i) {
    const double gap = distance(values[i], wanted[i]);
    comparison.error = std::max(comparison.error, gap / largest);
    const bool differs =
        are_floats
            ? gap == kInfinity || gap > absolute + tolerance.relative * std::abs(wanted[i])
            : got.bytes().substr(i * width, width) != expected.bytes().substr(i * width, width) &&
                  (tolerance.steps == 0 || gap > tolerance.steps);
    if (differs && (differing++ == 0 || gap > distance(values[worst], wanted[worst]))) worst = i;
  }
  if (differing > 0) {
    comparison.difference =
        fmt::format("{} of {} elements differ; at {} got {:.9g}, expected {:.9g}", differing,
                    got.count(), coordinates_of(worst, got.sizes()), values[worst], wanted[worst]);
  }
  return comparison;
}

}  // namespace nncc
