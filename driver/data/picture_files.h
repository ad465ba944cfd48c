#pragma once

#include "driver/data/picture.h"
#include "support/outputs.h"

namespace nncc {

/// By its content. Also true of some formats that `read_photo` refuses by name.
bool is_photo(const Path& path);
/// JPEG, PNG, BMP or GIF, turned upright as its Exif data says, and without its alpha.
Picture read_photo(const Path& path);

/// Whether `encode_picture` knows its extension.
bool names_picture(const Path& path);
FileKind kind_of_picture(const Path& path);
/// With 8 bits for each sample.
std::string encode_picture(const Path& path, const Picture& picture);

}  // namespace nncc
