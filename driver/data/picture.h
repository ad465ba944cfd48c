#pragma once

#include "support/outputs.h"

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

/// By its content. Also true of some formats that `read_photo` refuses by name.
bool is_photo(const Path& path);
/// JPEG, PNG, BMP or GIF, turned upright as its Exif data says, and without its alpha.
Picture read_photo(const Path& path);
/// Bilinear, and averaging where it shrinks.
Picture resized(const Picture& picture, int64_t height, int64_t width);

/// Whether `encode_picture` knows its extension.
bool names_picture(const Path& path);
FileKind kind_of_picture(const Path& path);
/// With 8 bits for each sample.
std::string encode_picture(const Path& path, const Picture& picture);

}  // namespace nncc
