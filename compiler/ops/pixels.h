#pragma once

#include <array>

#include "compiler/te/computation.h"
#include "compiler/types/tensor.h"

namespace nncc::op {

enum class PixelFormat : uint8_t { Rgb, Bgr, Rgba, Bgra, Gray };

inline std::span<const std::string_view> names_of(PixelFormat) {
  static constexpr std::array<std::string_view, 5> kNames = {"rgb", "bgr", "rgba", "bgra", "gray"};
  return kNames;
}

inline std::string_view name_of(PixelFormat format) {
  return names_of(format)[static_cast<size_t>(format)];
}

int64_t bytes_per_pixel(PixelFormat format);

/// Turns an input of uint8 [frames, height, width, bytes of a pixel] into float32 with channels
/// last: (value - mean) / deviation, for red, green and blue, or for brightness alone. The caller
/// may pad that input's rows, so nothing else can read it.
struct FromPixels {
  static constexpr std::string_view kName = "from_pixels";
  PixelFormat format = PixelFormat::Rgb;
  /// One for each channel of the result.
  Tensor mean;
  Tensor deviation;

  static void fields(auto& self, auto&& visit) {
    visit("format", self.format);
    visit("mean", self.mean);
    visit("deviation", self.deviation);
  }
  TensorType infer(TensorTypes inputs) const;
  te::Computation lower(TensorTypes inputs, const TensorType& result) const;

  /// A channel of the result is `offset` plus each of these bytes of the pixel times its weight.
  struct Mix {
    std::vector<std::pair<int64_t, double>> weights;
    double offset = 0;
  };
  Mix mix_of(int64_t channel) const;
};

}  // namespace nncc::op
