#include "driver/data/picture_files.h"

#include <algorithm>

#include "driver/data/codecs.h"
#include "support/error.h"
#include "support/text.h"

namespace nncc {
namespace {

using namespace std::string_view_literals;

constexpr int64_t kChannels = Picture::kChannels;

struct Format {
  std::string_view start;
  std::string_view name;
};

constexpr Format kJpeg = {"\xff\xd8\xff", "JPEG"};
constexpr Format kPng = {"\x89PNG", "PNG"};
constexpr Format kFormats[] = {kJpeg, kPng, {"BM", "BMP"}, {"GIF8", "GIF"}};

const Format* format_of(std::string_view content) {
  const Format* const found = std::ranges::find_if(
      kFormats, [&](const Format& format) { return content.starts_with(format.start); });
  return found != std::end(kFormats) ? found : nullptr;
}

/// TIFF, WebP, or HEIF and AVIF.
bool is_unread_format(std::string_view start) {
  return start.size() >= 12 &&
         (start.starts_with("II*\0"sv) || start.starts_with("MM\0*"sv) ||
          start.substr(8).starts_with("WEBP") || start.substr(4).starts_with("ftyp"));
}

Picture upright(StoredPicture stored) {
  auto& [from, orientation] = stored;
  if (orientation < 2 || orientation > 8) return std::move(from);
  const bool flips_rows =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool flips_columns =
      orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool transposes = orientation >= 5;
  Picture picture{transposes ? from.width : from.height, transposes ? from.height : from.width,
                  from.is_deep};
  for (int64_t y = 0; y < picture.height; ++y) {
    for (int64_t x = 0; x < picture.width; ++x) {
      auto [row, column] = transposes ? std::pair(x, y) : std::pair(y, x);
      if (flips_rows) row = from.height - 1 - row;
      if (flips_columns) column = from.width - 1 - column;
      const auto pixel = from.samples.begin() + (row * from.width + column) * kChannels;
      picture.samples.insert(picture.samples.end(), pixel, pixel + kChannels);
    }
  }
  return picture;
}

std::string extension_of(const Path& path) {
  std::string extension = path.extension().string();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

}  // namespace

bool is_photo(const Path& path) {
  constexpr int64_t kHeadBytes = 12;
  const std::string start = peek_at_file(path, kHeadBytes);
  return is_unread_format(start) || format_of(start) != nullptr;
}

Picture read_photo(const Path& path) {
  const std::string content = read_file(path);
  const Format* const format = format_of(content);
  if (format == nullptr) {
    throw UserError(
        in_quotes(path.string()) + " is TIFF, WebP, HEIF or AVIF, which nncc does not read",
        "convert it to JPEG or PNG");
  }
  return upright(in_context(
      fmt::format("the picture {} is damaged or cut off", in_quotes(path.string())), [&] {
        return format->name == kPng.name ? decode_png(content) : decode_as(format->name, content);
      }));
}

bool names_picture(const Path& path) {
  const std::string extension = extension_of(path);
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg";
}

FileKind kind_of_picture(const Path& path) {
  const Format& format = extension_of(path) == ".png" ? kPng : kJpeg;
  return FileKind::starting_with(std::string(format.start), fmt::format("a {} file", format.name));
}

std::string encode_picture(const Path& path, const Picture& picture) {
  return encode_as(extension_of(path) == ".png" ? "PNG24" : kJpeg.name, picture);
}

}  // namespace nncc
