#pragma once

#include <string>
#include <string_view>

#include "driver/data/picture.h"

/// The calls into libraries for pictures. GraphicsMagick may be built for 8 bits, as conda-forge's
/// is, and misses a PNG's Exif data, so PNG is read by libpng.
namespace nncc {

struct StoredPicture {
  Picture picture;
  /// Exif's number for how its rows lie, from 1 to 8; or 0.
  int64_t orientation = 0;
};

/// A UserError from these two says what is damaged.
StoredPicture decode_png(std::string_view content);
/// `format` is GraphicsMagick's name. Since it is told, none of its other readers sees the file.
StoredPicture decode_as(std::string_view format, std::string_view content);

/// "PNG24" or "JPEG".
std::string encode_as(std::string_view format, const Picture& picture);

}  // namespace nncc
