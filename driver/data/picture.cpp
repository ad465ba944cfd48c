#include "driver/data/picture.h"

#include <algorithm>
#include <cmath>

namespace nncc {
namespace {

/// Resizes the middle axis of [outer, from, inner], by a triangle that widens as it shrinks.
std::vector<uint16_t> resized_axis(const std::vector<uint16_t>& samples, int64_t outer,
                                   int64_t from, int64_t to, int64_t inner) {
  const double scale = static_cast<double>(from) / static_cast<double>(to);
  const double reach = std::max(scale, 1.0);
  std::vector<uint16_t> result;
  std::vector<double> sums;
  for (int64_t place = 0; place < outer * to; ++place) {
    const double centre = (static_cast<double>(place % to) + 0.5) * scale - 0.5;
    const int64_t first = std::max<int64_t>(std::llround(std::ceil(centre - reach)), 0);
    const int64_t last = std::min<int64_t>(std::llround(std::floor(centre + reach)), from - 1);
    sums.assign(inner, 0);
    double total = 0;
    for (int64_t tap = first; tap <= last; ++tap) {
      const double weight = reach - std::abs(static_cast<double>(tap) - centre);
      const uint16_t* const line = &samples[(place / to * from + tap) * inner];
      for (int64_t i = 0; i < inner; ++i) sums[i] += weight * line[i];
      total += weight;
    }
    for (const double sum : sums) result.push_back(static_cast<uint16_t>(std::lround(sum / total)));
  }
  return result;
}

}  // namespace

Picture resized(const Picture& picture, int64_t height, int64_t width) {
  if (picture.height == height && picture.width == width) return picture;
  const std::vector<uint16_t> rows =
      resized_axis(picture.samples, picture.height, picture.width, width, Picture::kChannels);
  return {height, width, picture.is_deep,
          resized_axis(rows, 1, picture.height, height, width * Picture::kChannels)};
}

}  // namespace nncc
