#include "driver/data/picture.h"

#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <stb/stb_image_write.h>

#include <climits>

#include "compiler/support/error.h"
#include "compiler/support/text.h"

namespace nncc {
namespace {

using namespace std::string_view_literals;

constexpr int kChannels = Picture::kChannels;

/// WebP, or HEIF and AVIF.
bool is_unread_format(std::string_view start) {
  return start.size() >= 12 &&
         (start.substr(8).starts_with("WEBP") || start.substr(4).starts_with("ftyp"));
}

/// 0 beyond the end.
uint32_t number_at(std::string_view bytes, size_t offset, size_t length, bool is_big_endian) {
  uint32_t value = 0;
  for (size_t i = 0; i < length && offset + length <= bytes.size(); ++i)
    value =
        value * 256 + static_cast<uint8_t>(bytes[offset + (is_big_endian ? i : length - 1 - i)]);
  return value;
}

/// Exif's number for how a JPEG's rows lie, from 1 to 8; or 0.
uint32_t orientation_of(std::string_view jpeg) {
  constexpr uint32_t kOrientationTag = 0x112;
  constexpr size_t kEntryBytes = 12;
  if (!jpeg.starts_with("\xff\xd8")) return 0;
  for (size_t at = 2; at + 4 < jpeg.size() && jpeg[at] == '\xff';
       at += 2 + number_at(jpeg, at + 2, 2, true)) {
    if (jpeg[at + 1] != '\xe1' || !jpeg.substr(at + 4).starts_with("Exif\0\0"sv)) continue;
    const std::string_view tiff = jpeg.substr(at + 10);
    const auto number = [&](size_t offset, size_t length) {
      return number_at(tiff, offset, length, tiff.starts_with("MM"));
    };
    const size_t directory = number(4, 4);
    for (size_t i = 0; i < number(directory, 2); ++i) {
      const size_t entry = directory + 2 + i * kEntryBytes;
      if (number(entry, 2) == kOrientationTag) return number(entry + 8, 2);
    }
  }
  return 0;
}

Picture upright(const Picture& stored, uint32_t orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  const bool flips_rows =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool flips_columns =
      orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool transposes = orientation >= 5;
  Picture picture{transposes ? stored.width : stored.height,
                  transposes ? stored.height : stored.width};
  for (int64_t y = 0; y < picture.height; ++y) {
    for (int64_t x = 0; x < picture.width; ++x) {
      const auto [row, column] = transposes ? std::pair(x, y) : std::pair(y, x);
      for (int channel = 0; channel < kChannels; ++channel) {
        picture.bytes.push_back(stored.at(flips_rows ? stored.height - 1 - row : row,
                                          flips_columns ? stored.width - 1 - column : column,
                                          channel));
      }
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
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored) || size_of_file(path) < kHeadBytes)
    return false;
  const std::string start = read_file_part(path, 0, kHeadBytes);
  return is_unread_format(start) ||
         std::ranges::any_of(std::array{"\xff\xd8\xff"sv, "\x89PNG"sv, "BM"sv, "GIF8"sv},
                             [&](std::string_view magic) { return start.starts_with(magic); });
}

Picture read_photo(const Path& path) {
  const std::string content = read_file(path);
  if (is_unread_format(content)) {
    throw UserError(in_quotes(path.string()) + " is WebP, HEIF or AVIF, which nncc does not read",
                    "convert it to JPEG or PNG");
  }
  int width = 0;
  int height = 0;
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> pixels(
      stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(content.data()),
                            static_cast<int>(std::min<size_t>(content.size(), INT_MAX)), &width,
                            &height, nullptr, kChannels),
      stbi_image_free);
  require(pixels != nullptr && width > 0 && height > 0, "the picture {} is damaged or cut off",
          in_quotes(path.string()));
  return upright(
      {height, width, {pixels.get(), pixels.get() + int64_t{height} * width * kChannels}},
      orientation_of(content));
}

Picture resized(const Picture& picture, int64_t height, int64_t width) {
  if (picture.height == height && picture.width == width) return picture;
  Picture result{height, width, std::vector<uint8_t>(height * width * kChannels)};
  const int succeeded = stbir_resize_uint8_generic(
      picture.bytes.data(), static_cast<int>(picture.width), static_cast<int>(picture.height), 0,
      result.bytes.data(), static_cast<int>(width), static_cast<int>(height), 0, kChannels,
      STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP, STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR,
      nullptr);
  if (succeeded == 0) throw std::bad_alloc();
  return result;
}

bool names_picture(const Path& path) {
  const std::string extension = extension_of(path);
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg";
}

void write_picture(const Path& path, const Picture& picture) {
  constexpr int kJpegQuality = 95;
  std::string encoded;
  const auto append = [](void* text, void* data, int size) {
    static_cast<std::string*>(text)->append(static_cast<const char*>(data), size);
  };
  const auto width = static_cast<int>(picture.width);
  const auto height = static_cast<int>(picture.height);
  const uint8_t* const bytes = picture.bytes.data();
  const int succeeded =
      extension_of(path) == ".png"
          ? stbi_write_png_to_func(append, &encoded, width, height, kChannels, bytes, 0)
          : stbi_write_jpg_to_func(append, &encoded, width, height, kChannels, bytes, kJpegQuality);
  require(succeeded != 0, "cannot encode a picture of {} by {}", width, height);
  replace_file(path, encoded);
}

}  // namespace nncc
