#include "compiler/ops/pixel_formats.h"

namespace nncc::op {
namespace {

PixelLayout interleaved(int64_t bytes, const Ints& order) {
  PixelLayout layout{{{.bytes = bytes}}};
  for (const int64_t byte : order) layout.components.push_back({.first_byte = byte});
  return layout;
}

}  // namespace

const PixelLayout& layout_of(PixelFormat format) {
  // In the order of PixelFormat.
  static const PixelLayout kLayouts[] = {
      interleaved(3, {0, 1, 2}),
      interleaved(3, {2, 1, 0}),
      interleaved(4, {0, 1, 2}),
      interleaved(4, {2, 1, 0}),
      interleaved(1, {0}),
      {{{}, {".uv", 2, 2}}, {{}, {1, 2, 1, 0}, {1, 2, 1, 1}}},
      {{{}, {".vu", 2, 2}}, {{}, {1, 2, 1, 1}, {1, 2, 1, 0}}},
      {{{}, {".u", 2}, {".v", 2}}, {{}, {1, 2}, {2, 2}}},
      {{{}, {".u", 2, 1, 2}, {".v", 2, 1, 2}}, {{}, {1, 2}, {2, 2}}},
      {{{.bytes = 2}}, {{}, {0, 2, 2, 1}, {0, 2, 2, 3}}}};
  return kLayouts[static_cast<size_t>(format)];
}

Shape plane_sizes(const Plane& plane, const Dim& frames, const Dim& height, const Dim& width,
                  const Dim& bytes) {
  return {frames, ceil_div(height, plane.pixels), ceil_div(width, plane.pixels),
          plane.bytes == plane.most_bytes ? Dim(plane.bytes) : bytes};
}

YuvMatrix YuvMatrix::of(YuvCoding coding) {
  const bool is_601 = coding == YuvCoding::Bt601 || coding == YuvCoding::Bt601Full;
  const bool is_full = coding == YuvCoding::Bt601Full || coding == YuvCoding::Bt709Full;
  const double red = is_601 ? kBrightnessShares[0] : 0.2126;
  const double blue = is_601 ? kBrightnessShares[2] : 0.0722;
  // In the limited range, Y goes from 16 to 235, and U and V from 16 to 240.
  const double chroma = is_full ? 1 : 224.0 / 255;
  return {{red, 1 - red - blue, blue},
          is_full ? 0 : 16,
          is_full ? 1 : 219.0 / 255,
          chroma / (2 - 2 * blue),
          chroma / (2 - 2 * red)};
}

std::array<double, 3> YuvMatrix::gains_of(int64_t colour) const {
  if (colour == 0) return {1 / luma_scale, 0, 1 / v_scale};
  if (colour == 2) return {1 / luma_scale, 1 / u_scale, 0};
  return {1 / luma_scale, -shares[2] / shares[1] / u_scale, -shares[0] / shares[1] / v_scale};
}

}  // namespace nncc::op
