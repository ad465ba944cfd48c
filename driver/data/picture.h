#pragma once

#include "compiler/support/files.h"

namespace nncc {

/// Rows of red, green and blue bytes, from the top.
struct Picture {
  static constexpr int64_t kChannels = 3;

  int64_t height = 0;
  int64_t width = 0;
  std::vector<uint8_t> bytes;

  uint8_t at(int64_t y, int64_t x, int64_t channel) const {
    return bytes[(y * width + x) * kChannels + channel];
  }
};

/// By its content. Also true of some formats that `read_photo` refuses by name.
bool is_photo(const Path& path);
/// JPEG, PNG, BMP or GIF, turned upright as its Exif data says.
Picture read_photo(const Path& path);
/// Bilinear, and averaging where it shrinks.
Picture resized(const Picture& picture, int64_t height, int64_t width);

/// Whether `write_picture` knows its extension.
bool names_picture(const Path& path);
void write_picture(const Path& path, const Picture& picture);

}  // namespace nncc
