#pragma once

#include <cstdint>
#include <vector>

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
};

/// Bilinear, and averaging where it shrinks.
Picture resized(const Picture& picture, int64_t height, int64_t width);

}  // namespace nncc
