#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/types/tensor_type.h"

/// How cameras lay out their frames, and what the bytes mean.
namespace nncc::op {

enum class PixelFormat : uint8_t { Rgb, Bgr, Rgba, Bgra, Gray, Nv12, Nv21, I420, Yuv420, Yuyv };

inline std::span<const std::string_view> names_of(PixelFormat) {
  static constexpr std::array<std::string_view, 10> kNames = {
      "rgb", "bgr", "rgba", "bgra", "gray", "nv12", "nv21", "i420", "yuv420", "yuyv"};
  return kNames;
}

inline std::string_view name_of(PixelFormat format) {
  return names_of(format)[static_cast<size_t>(format)];
}

/// One of a frame's arrays: uint8 [frames, rows, columns, bytes].
struct Plane {
  /// Follows the name of the model's input.
  std::string_view suffix;
  /// The pixels that a row or a column stands for.
  int64_t pixels = 1;
  int64_t bytes = 1;
  /// If this is more, a run chooses the bytes.
  int64_t most_bytes = bytes;
};

/// Red, green or blue; or Y, U or V.
struct Component {
  int64_t plane = 0;
  /// The pixels of a row that share a sample, and the plane's columns from one sample to the next.
  int64_t pixels = 1;
  int64_t columns = 1;
  int64_t first_byte = 0;
};

struct PixelLayout {
  std::vector<Plane> planes;
  /// Three, or only brightness.
  std::vector<Component> components;

  bool is_yuv() const { return components.back().pixels > 1; }
};

const PixelLayout& layout_of(PixelFormat format);

/// `bytes` are those of a plane that leaves them open.
Shape plane_sizes(const Plane& plane, const Dim& frames, const Dim& height, const Dim& width,
                  const Dim& bytes);

/// The standard by which Y, U and V stand for colours, and whether they use all values of a byte.
enum class YuvCoding : uint8_t { Bt601, Bt601Full, Bt709, Bt709Full };

inline std::span<const std::string_view> names_of(YuvCoding) {
  static constexpr std::array<std::string_view, 4> kNames = {"bt601", "bt601_full", "bt709",
                                                             "bt709_full"};
  return kNames;
}

/// Of red, green and blue in a gray picture: ITU-R BT.601, as in OpenCV and Pillow.
constexpr std::array<double, 3> kBrightnessShares = {0.299, 0.587, 0.114};

/// With colours from 0 to 255, and their brightness B:
/// Y = black + B * luma_scale, U = 128 + (blue - B) * u_scale, V = 128 + (red - B) * v_scale.
struct YuvMatrix {
  static constexpr int64_t kNeutral = 128;

  /// Of red, green and blue in the brightness.
  std::array<double, 3> shares{};
  int64_t black = 0;
  double luma_scale = 1;
  double u_scale = 1;
  double v_scale = 1;

  static YuvMatrix of(YuvCoding coding);
  /// What red, green or blue gains for a step of Y, U and V.
  std::array<double, 3> gains_of(int64_t colour) const;
};

}  // namespace nncc::op
