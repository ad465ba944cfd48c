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

Picture resized(const Picture& picture, int64_t height, int64_t width) {
  if (picture.height == height && picture.width == width) return picture;
  const std::vector<uint16_t> rows =
      resized_axis(picture.samples, picture.height, picture.width, width, Picture::kChannels);
  return {height, width, picture.is_deep,
          resized_axis(rows, 1, picture.height, height, width * Picture::kChannels)};
}

/// The part of the turned picture that a placement takes.
Picture taken_part(const Picture& picture, const runtime::Placement<int32_t>& placement) {
  const auto own = [](const runtime::AxisPlacement<int32_t>& axis, int64_t position) {
    const int64_t turned = axis.frame_start + position;
    return axis.is_reversed ? axis.frame_extent - 1 - turned : turned;
  };
  Picture part{placement.y.frame_size, placement.x.frame_size, picture.is_deep};
  for (int64_t i = 0; i < part.height * part.width; ++i) {
    int64_t y = own(placement.y, i / part.width);
    int64_t x = own(placement.x, i % part.width);
    if (placement.is_transposed) std::swap(x, y);
    const auto pixel = picture.samples.begin() + (y * picture.width + x) * Picture::kChannels;
    part.samples.insert(part.samples.end(), pixel, pixel + Picture::kChannels);
  }
  return part;
}

}  // namespace

runtime::Placement<int32_t> placement_of(const Picture& picture, int64_t height, int64_t width,
                                         const op::Framing& framing) {
  // In formulas, since the sides of a photo may be too long for products in 32 bits.
  const auto [x, y, is_transposed] =
      framing.place<Formula>({picture.width, picture.height}, {width, height});
  const auto numbers = [](const runtime::AxisPlacement<Formula>& axis) {
    const auto of = [](const Formula& size) { return static_cast<int32_t>(size.value()); };
    return runtime::AxisPlacement<int32_t>{of(axis.frame_extent), of(axis.frame_start),
                                           of(axis.frame_size),   of(axis.model_start),
                                           of(axis.model_size),   axis.is_reversed};
  };
  return {numbers(x), numbers(y), is_transposed};
}

Picture fitted(const Picture& picture, int64_t height, int64_t width, const op::Framing& framing) {
  const runtime::Placement<int32_t> placement = placement_of(picture, height, width, framing);
  const Picture part =
      resized(taken_part(picture, placement), placement.y.model_size, placement.x.model_size);
  const auto fill =
      static_cast<uint16_t>(static_cast<double>(framing.fill) * Picture::kSamplesPerLevel);
  Picture whole{height, width, picture.is_deep,
                std::vector(height * width * Picture::kChannels, fill)};
  const int64_t row = part.width * Picture::kChannels;
  for (int64_t y = 0; y < part.height; ++y) {
    const int64_t first = (placement.y.model_start + y) * width + placement.x.model_start;
    std::copy_n(&part.samples[y * row], row, &whole.samples[first * Picture::kChannels]);
  }
  return whole;
}

Colour colour_of_class(int64_t index) {
  if (index == 0) return {};
  // The golden angle keeps the hues of neighbouring classes apart.
  const double hue = 2.39996 * static_cast<double>(index);
  return {150 + 100 * std::cos(hue), 150 + 100 * std::cos(hue - 2.094),
          150 + 100 * std::cos(hue + 2.094)};
}

}  // namespace nncc
