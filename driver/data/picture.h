#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "compiler/ops/pixels.h"

namespace nncc {

/// Rows of red, green and blue, from the top.
struct Picture {
  static constexpr int64_t kChannels = 3;
  /// 255 times this is the highest sample.
  static constexpr double kSamplesPerLevel = 257;

  int64_t height = 0;
  int64_t width = 0;
  /// Whether its file has 16 bits for each sample.
  bool is_deep = false;
  std::vector<uint16_t> samples;

  /// From 0 to 255.
  double at(int64_t y, int64_t x, int64_t channel) const {
    return samples[(y * width + x) * kChannels + channel] / kSamplesPerLevel;
  }
  double brightness(int64_t y, int64_t x,
                    const std::array<double, kChannels>& shares = op::kBrightnessShares) const {
    return shares[0] * at(y, x, 0) + shares[1] * at(y, x, 1) + shares[2] * at(y, x, 2);
  }
};

/// Turns it, and brings it to this size. It resizes bilinearly, and averages where it shrinks.
Picture fitted(const Picture& picture, int64_t height, int64_t width, const op::Framing& framing);

runtime::Placement<int32_t> placement_of(const Picture& picture, int64_t height, int64_t width,
                                         const op::Framing& framing);

/// Red, green and blue, from 0 to 255.
using Colour = std::array<double, Picture::kChannels>;

/// Class 0 is black.
Colour colour_of_class(int64_t index);

}  // namespace nncc
