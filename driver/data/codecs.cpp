#include "driver/data/codecs.h"

#include <dlfcn.h>
#include <magick/api.h>
#include <png.h>

#include <cstring>

#include "support/text.h"
#include "support/workers.h"

namespace nncc {
namespace {

using namespace std::string_view_literals;

void* find_in_magick(const char* name) {
  static void* const library = dlopen(NNCC_MAGICK_LIBRARY, RTLD_NOW);
  void* const function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) fail("pictures need GraphicsMagick: {}", dlerror());
  return function;
}

// The library's headers rename its functions with macros, which must expand before they are quoted.
#define QUOTED(name) #name
#define MAGICK(function) reinterpret_cast<decltype(&(function))>(find_in_magick(QUOTED(function)))

/// GraphicsMagick is loaded only here. It and its forty libraries would slow every command's start,
/// and its OpenMP may pin a process to one core. The worker's end frees all that it has allocated.
std::string in_magick_worker(const std::function<std::string(ExceptionInfo&)>& job) {
  std::string result;
  run_in_workers(
      1, 1,
      [&](int64_t) {
        MAGICK(InitializeMagickEx)(nullptr, MAGICK_OPT_NO_SIGNAL_HANDER, nullptr);
        MAGICK(SetMagickResourceLimit)(ThreadsResource, 1);
        MAGICK(SetMagickResourceLimit)(DiskResource, 0);
        ExceptionInfo exception;
        MAGICK(GetExceptionInfo)(&exception);
        return job(exception);
      },
      [&](int64_t, std::string answer) { result.swap(answer); });
  return result;
}

std::string_view reason_of(const ExceptionInfo& exception) {
  return exception.reason != nullptr ? exception.reason : "";
}

/// libjpeg only warns of the rows that it has made up, as it does of harmless bytes to spare.
bool has_lost_pixels(const ExceptionInfo& exception) {
  const std::string_view reason = reason_of(exception);
  return exception.severity >= ErrorException || reason.starts_with("Premature end") ||
         (reason.starts_with("Corrupt JPEG") && reason.find("extraneous") == std::string::npos);
}

int64_t orientation_of(const Image* image) {
  const ImageAttribute* const exif = MAGICK(GetImageAttribute)(image, "EXIF:Orientation");
  return exif != nullptr ? parse_integer(exif->value).value_or(0) : 0;
}

int64_t orientation_in(std::string_view exif) {
  return std::stoi(in_magick_worker([&](ExceptionInfo&) {
    const std::string profile = std::string("Exif\0\0"sv).append(exif);
    Image* const image = MAGICK(AllocateImage)(nullptr);
    MAGICK(SetImageProfile)(image, "EXIF", reinterpret_cast<const unsigned char*>(profile.data()),
                            profile.size());
    return std::to_string(orientation_of(image));
  }));
}

/// What a worker answers: this, and then the samples.
struct Extents {
  int64_t height;
  int64_t width;
  int64_t orientation;
};

struct PngReader {
  static void refuse(png_structp /*png*/, const char* reason) { fail("{}", printable(reason)); }
  static void ignore(png_structp /*png*/, const char* /*warning*/) {}
  static void read(png_structp png, png_bytep bytes, size_t count) {
    std::string_view& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
    require(count <= rest.size(), "it ends too early");
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(bytes), count));
  }

  explicit PngReader(std::string_view content) : rest(content) {
    png_set_read_fn(png, &rest, read);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  std::string_view rest;
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, refuse, ignore);
  png_infop info = png_create_info_struct(png);
};

}  // namespace

StoredPicture decode_png(std::string_view content) {
  PngReader reader(content);
  auto& [rest, png, info] = reader;
  png_read_png(png, info,
               PNG_TRANSFORM_EXPAND | PNG_TRANSFORM_GRAY_TO_RGB | PNG_TRANSFORM_STRIP_ALPHA,
               nullptr);
  ensure(png_get_channels(png, info) == Picture::kChannels, "libpng gives other channels");
  StoredPicture stored{{png_get_image_height(png, info), png_get_image_width(png, info),
                        png_get_bit_depth(png, info) == 16}};
  Picture& picture = stored.picture;
  // The high byte comes first. Where it is the only one, it is the low byte too.
  const int64_t step = picture.is_deep ? 2 : 1;
  for (const png_byte* row : std::span(png_get_rows(png, info), picture.height)) {
    for (int64_t i = 0; i < picture.width * Picture::kChannels * step; i += step)
      picture.samples.push_back(row[i] * 256 + row[i + step - 1]);
  }
  png_uint_32 length = 0;
  png_bytep exif = nullptr;
  if (png_get_eXIf_1(png, info, &length, &exif) != 0)
    stored.orientation = orientation_in({reinterpret_cast<const char*>(exif), length});
  return stored;
}

StoredPicture decode_as(std::string_view format, std::string_view content) {
  const std::string answer = in_magick_worker([&](ExceptionInfo& exception) {
    ImageInfo* const info = MAGICK(CloneImageInfo)(nullptr);
    fmt::format_to(info->filename, "{}:{}", format, '\0');
    // Only the first frame.
    info->subrange = 1;
    Image* const image = MAGICK(BlobToImage)(info, content.data(), content.size(), &exception);
    require(image != nullptr && !has_lost_pixels(exception), "{}", printable(reason_of(exception)));
    MAGICK(TransformColorspace)(image, RGBColorspace);
    const Extents extents = {static_cast<int64_t>(image->rows),
                             static_cast<int64_t>(image->columns), orientation_of(image)};
    std::string bytes(sizeof(extents) + image->rows * image->columns * Picture::kChannels, '\0');
    std::memcpy(bytes.data(), &extents, sizeof(extents));
    if (MAGICK(DispatchImage)(image, 0, 0, image->columns, image->rows, "RGB", CharPixel,
                              &bytes[sizeof(extents)], &exception) != MagickPass)
      fail("{}", printable(reason_of(exception)));
    return bytes;
  });
  Extents extents{};
  std::memcpy(&extents, answer.data(), sizeof(extents));
  StoredPicture stored{{extents.height, extents.width}, extents.orientation};
  for (const unsigned char level : std::string_view(answer).substr(sizeof(extents)))
    stored.picture.samples.push_back(static_cast<uint16_t>(level * Picture::kSamplesPerLevel));
  return stored;
}

std::string encode_as(std::string_view format, const Picture& picture) {
  constexpr int kJpegQuality = 95;
  return in_magick_worker([&](ExceptionInfo& exception) {
    Image* const image = MAGICK(ConstituteImage)(picture.width, picture.height, "RGB", ShortPixel,
                                                 picture.samples.data(), &exception);
    ImageInfo* const info = MAGICK(CloneImageInfo)(nullptr);
    info->type = TrueColorType;
    if (format == "JPEG") info->quality = kJpegQuality;
    size_t length = 0;
    const void* bytes = nullptr;
    if (image != nullptr) {
      image->depth = 8;
      fmt::format_to(image->magick, "{}{}", format, '\0');
      bytes = MAGICK(ImageToBlob)(info, image, &length, &exception);
    }
    require(bytes != nullptr, "cannot encode the picture: {}", printable(reason_of(exception)));
    return std::string(static_cast<const char*>(bytes), length);
  });
}

}  // namespace nncc
