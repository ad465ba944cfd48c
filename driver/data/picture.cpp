#include "driver/data/picture.h"

#include <dlfcn.h>
#include <magick/api.h>

#include <cstring>

#include "codegen/workers.h"
#include "compiler/support/text.h"

namespace nncc {
namespace {

using namespace std::string_view_literals;

static_assert(QuantumDepth >= 16, "GraphicsMagick must be built for 16 bits");

struct Format {
  std::string_view start;
  /// GraphicsMagick's. It is always told, so none of its other readers ever sees a file.
  const char* name;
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

void* find_in_magick(const char* name) {
  static void* const library = dlopen(NNCC_MAGICK_LIBRARY, RTLD_NOW);
  void* const function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) fail("pictures need GraphicsMagick: {}", dlerror());
  return function;
}

#define MAGICK(function) reinterpret_cast<decltype(&(function))>(find_in_magick(#function))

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
      [&](int64_t, std::string answer) { result = std::move(answer); });
  return result;
}

std::string_view reason_of(const ExceptionInfo& exception) {
  return exception.reason != nullptr ? exception.reason : "";
}

template <typename T>
T* checked(T* result, const ExceptionInfo& exception) {
  require(result != nullptr, "cannot convert the picture: {}", printable(reason_of(exception)));
  return result;
}

Image* to_image(const Picture& picture, ExceptionInfo& exception) {
  return checked(MAGICK(ConstituteImage)(picture.width, picture.height, "RGB", ShortPixel,
                                         picture.samples.data(), &exception),
                 exception);
}

/// What a worker answers: these, and then the samples.
struct Extents {
  int64_t height;
  int64_t width;
  int64_t depth;
};

std::string to_answer(const Image* image, ExceptionInfo& exception) {
  const Extents extents = {static_cast<int64_t>(image->rows), static_cast<int64_t>(image->columns),
                           image->depth};
  std::string answer(
      sizeof(extents) + image->rows * image->columns * Picture::kChannels * sizeof(uint16_t), '\0');
  std::memcpy(answer.data(), &extents, sizeof(extents));
  const bool succeeded =
      MAGICK(DispatchImage)(image, 0, 0, image->columns, image->rows, "RGB", ShortPixel,
                            &answer[sizeof(extents)], &exception) == MagickPass;
  checked(succeeded ? image : nullptr, exception);
  return answer;
}

Picture from_answer(const std::string& answer) {
  Extents extents{};
  std::memcpy(&extents, answer.data(), sizeof(extents));
  Picture picture{extents.height, extents.width, extents.depth > 8,
                  std::vector<uint16_t>(extents.height * extents.width * Picture::kChannels)};
  std::memcpy(picture.samples.data(), &answer[sizeof(extents)], answer.size() - sizeof(extents));
  return picture;
}

/// GraphicsMagick understands Exif, but libpng 1.6 keeps this chunk from it.
void attach_exif_chunk(std::string_view png, Image* image) {
  constexpr size_t kSignatureBytes = 8;
  constexpr size_t kFrameBytes = 12;
  for (size_t at = kSignatureBytes, length = 0; at + kFrameBytes <= png.size();
       at += kFrameBytes + length) {
    length = 0;
    for (const unsigned char byte : png.substr(at, 4)) length = length * 256 + byte;
    if (png.substr(at + 4, 4) != "eXIf") continue;
    const std::string profile = std::string("Exif\0\0"sv).append(png.substr(at + 8, length));
    MAGICK(SetImageProfile)(image, "EXIF", reinterpret_cast<const unsigned char*>(profile.data()),
                            profile.size());
  }
}

/// libjpeg only warns of the rows that it has made up, as it does of harmless bytes to spare.
bool has_lost_pixels(const ExceptionInfo& exception) {
  const std::string_view reason = reason_of(exception);
  return exception.severity >= ErrorException || reason.starts_with("Premature end") ||
         (reason.starts_with("Corrupt JPEG") && reason.find("extraneous") == std::string::npos);
}

std::string decode(const Path& path, std::string_view content, const Format& format,
                   ExceptionInfo& exception) {
  ImageInfo* const info = MAGICK(CloneImageInfo)(nullptr);
  fmt::format_to(info->filename, "{}:{}", format.name, '\0');
  // Only the first frame.
  info->subrange = 1;
  Image* const image = MAGICK(BlobToImage)(info, content.data(), content.size(), &exception);
  require(image != nullptr && !has_lost_pixels(exception),
          "the picture {} is damaged or cut off: {}", in_quotes(path.string()),
          printable(reason_of(exception)));
  if (format.start == kPng.start) attach_exif_chunk(content, image);
  if (const ImageAttribute* exif = MAGICK(GetImageAttribute)(image, "EXIF:Orientation"))
    image->orientation = static_cast<OrientationType>(
        std::clamp<int64_t>(parse_integer(exif->value).value_or(0), 0, LeftBottomOrientation));
  MAGICK(TransformColorspace)(image, RGBColorspace);
  return to_answer(
      checked(MAGICK(AutoOrientImage)(image, image->orientation, &exception), exception),
      exception);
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
  return from_answer(in_magick_worker(
      [&](ExceptionInfo& exception) { return decode(path, content, *format, exception); }));
}

Picture resized(const Picture& picture, int64_t height, int64_t width) {
  if (picture.height == height && picture.width == width) return picture;
  Picture result = from_answer(in_magick_worker([&](ExceptionInfo& exception) {
    const Image* const image = MAGICK(ResizeImage)(to_image(picture, exception), width, height,
                                                   TriangleFilter, 1, &exception);
    return to_answer(checked(image, exception), exception);
  }));
  result.is_deep = picture.is_deep;
  return result;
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
  constexpr int kJpegQuality = 95;
  const bool is_png = extension_of(path) == ".png";
  return in_magick_worker([&](ExceptionInfo& exception) {
    Image* const image = to_image(picture, exception);
    image->depth = 8;
    // Plain red, green and blue, even where a palette or grey would do.
    fmt::format_to(image->magick, "{}{}", is_png ? "PNG24" : kJpeg.name, '\0');
    ImageInfo* const info = MAGICK(CloneImageInfo)(nullptr);
    info->type = TrueColorType;
    if (!is_png) info->quality = kJpegQuality;
    size_t length = 0;
    const void* const bytes = MAGICK(ImageToBlob)(info, image, &length, &exception);
    return std::string(static_cast<const char*>(checked(bytes, exception)), length);
  });
}

}  // namespace nncc
