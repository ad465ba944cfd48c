#pragma once

#include "compiler/ops/pixel_formats.h"
#include "compiler/te/computation.h"
#include "compiler/types/requirement.h"
#include "compiler/types/tensor.h"
#include "runtime/framing.h"

namespace nncc::runtime {

inline std::span<const std::string_view> names_of(Fit) {
  static constexpr std::array<std::string_view, 3> kNames = {"stretch", "crop", "letterbox"};
  return kNames;
}

}  // namespace nncc::runtime

namespace nncc::op {

/// How a frame or a photo is brought to the size of a model's picture.
struct Framing {
  runtime::Fit fit = runtime::Fit::Stretch;
  /// Quarters, clockwise.
  int64_t turns = 0;
  /// The gray of a letterbox's bars. YOLO is trained with this one.
  int64_t fill = 114;

  template <typename Number>
  runtime::Extents<Number> turned(const Number& width, const Number& height) const {
    return runtime::turned<Number>({width, height}, turns);
  }
  template <typename Number>
  runtime::Placement<Number> place(const runtime::Extents<Number>& frame,
                                   const runtime::Extents<Number>& model) const {
    return runtime::place_frame(fit, static_cast<int32_t>(turns), frame, model);
  }
  bool operator==(const Framing&) const = default;
};

/// Turns inputs that are the planes of frames into float32 [frames, height, width, channels]:
/// (value - mean) / deviation, for the three colours or for brightness alone. The caller may pad
/// the rows of those inputs, so nothing else can read them.
///
/// Resizing is bilinear, between colours that are each cut off at 0 and 255. Up to the blend of two
/// rows it is in the fixed point of 16-bit vector instructions, so that a kernel can be exact.
struct FromPixels {
  static constexpr std::string_view kName = "from_pixels";
  /// A colour of 1 in that fixed point, and a factor of 1.
  static constexpr int kColourBits = 5;
  static constexpr int kFactorBits = 15;
  /// Y, U and V are shifted by this before they are multiplied by their gains.
  static constexpr int kSampleBits = 7;

  PixelFormat format = PixelFormat::Rgb;
  /// One for each channel of the result.
  Tensor mean;
  Tensor deviation;
  /// Whether the result has blue first.
  bool is_bgr = false;
  YuvCoding coding = YuvCoding::Bt601;
  Framing framing;
  /// The height and width of the result, or empty for those of the turned frame.
  Ints size;

  static void fields(auto& self, auto&& visit) {
    visit("format", self.format);
    visit("mean", self.mean);
    visit("deviation", self.deviation);
    visit("bgr", self.is_bgr);
    visit("coding", self.coding);
    visit("fit", self.framing.fit);
    visit("turns", self.framing.turns);
    visit("fill", self.framing.fill);
    visit("size", self.size);
  }
  TensorType infer(TensorTypes inputs) const;
  std::vector<Requirement> requirements(TensorTypes inputs) const;
  te::Computation lower(TensorTypes inputs, const TensorType& result) const;

  const PixelLayout& layout() const { return layout_of(format); }
  /// Whether each pixel of the result is made from the bytes of one pixel, in the same place.
  bool is_direct() const { return !layout().is_yuv() && size.empty() && framing.turns == 0; }
  /// From the sizes of the first plane, and of the result.
  runtime::Placement<Formula> placement(const Shape& frame, const Shape& result) const;
  /// Of Y, U and V in one colour, as factors in fixed point.
  std::array<int16_t, 3> fixed_gains_of(int64_t colour) const;

  /// A channel of the result is `offset` plus each of these colours times its weight.
  struct Mix {
    std::vector<std::pair<int64_t, double>> weights;
    double offset = 0;
  };
  Mix mix_of(int64_t channel) const;
};

}  // namespace nncc::op
