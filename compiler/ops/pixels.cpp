#include "compiler/ops/pixels.h"

#include <cmath>

#include "compiler/ops/checks.h"

namespace nncc::op {
namespace {

/// Rounds the product with a factor in fixed point. The offset keeps the dividend positive.
te::Expr times_factor(const te::Expr& value, const te::Expr& factor) {
  constexpr int64_t kOne = 1 << FromPixels::kFactorBits;
  return (value * factor + (kOne * kOne + kOne / 2)) / kOne - kOne;
}

/// The two neighbours of a result's position in the frame, and how far it is from the first.
struct FrameTaps {
  te::Exprs positions;
  te::Expr distance;
  te::Expr unit;
  te::Expr is_inside;
};

FrameTaps taps_along(const runtime::AxisPlacement<Formula>& axis, const te::Expr& position) {
  const te::Expr offset = position - axis.model_start;
  const te::Expr within = te::clamp(offset, 0, axis.model_size - 1);
  const te::Expr unit = axis.model_size * 2;
  const te::Expr last = axis.frame_size - 1;
  const te::Expr place =
      te::clamp((within * 2 + 1) * axis.frame_size - axis.model_size, 0, last * unit);
  FrameTaps taps{{}, place % unit, unit, te::apply(ScalarOp::Equal, {offset, within})};
  for (const int64_t tap : {0, 1}) {
    const te::Expr turned = te::min(place / unit + tap, last) + axis.frame_start;
    taps.positions.push_back(axis.is_reversed ? te::Expr(axis.frame_extent - 1) - turned : turned);
  }
  return taps;
}

/// The colours of the frames, for the pixels of a result.
class FrameSampler {
 public:
  FrameSampler(const FromPixels& conversion, TensorTypes planes, const Shape& result)
      : conversion_(conversion), placement_(conversion.placement(planes[0].shape, result)) {}

  te::Expr colour(int64_t index) const {
    const auto real = [](const te::Expr& value) { return te::cast(DType::Float32, value); };
    if (conversion_.is_direct()) return real(sample(index, te::axis(1), te::axis(2)));
    const FrameTaps across = taps_along(placement_.x, te::axis(2));
    const FrameTaps down = taps_along(placement_.y, te::axis(1));
    const te::Expr weight = down.distance * (1 << FromPixels::kFactorBits) / down.unit;
    te::Exprs blends;
    for (const te::Expr& column : across.positions) {
      const te::Expr upper = fixed_colour(index, down.positions[0], column);
      const te::Expr lower = fixed_colour(index, down.positions[1], column);
      blends.push_back(real(upper + times_factor(lower - upper, weight)));
    }
    const te::Expr level =
        (blends[0] + (blends[1] - blends[0]) * (real(across.distance) / real(across.unit))) /
        real(1 << FromPixels::kColourBits);
    const te::Expr fill = real(conversion_.framing.fill);
    return te::select(down.is_inside, te::select(across.is_inside, level, fill), fill);
  }

 private:
  te::Expr sample(int64_t index, const te::Expr& y, const te::Expr& x) const {
    const PixelLayout& layout = conversion_.layout();
    const Component& component = layout.components[index];
    const Plane& plane = layout.planes[component.plane];
    const te::Exprs coordinates = {
        te::axis(0), y / plane.pixels,
        x / component.pixels * component.columns + component.first_byte / plane.bytes,
        component.first_byte % plane.bytes};
    return te::cast(DType::Index,
                    te::load(te::operand(component.plane), DType::UInt8, coordinates));
  }

  te::Expr fixed_colour(int64_t index, const te::Expr& row, const te::Expr& column) const {
    const te::Expr& y = placement_.is_transposed ? column : row;
    const te::Expr& x = placement_.is_transposed ? row : column;
    constexpr int64_t kLevel = 1 << FromPixels::kColourBits;
    if (!conversion_.layout().is_yuv()) return sample(index, y, x) * kLevel;
    const std::array<int16_t, 3> gains = conversion_.fixed_gains_of(index);
    te::Expr sum = 0;
    for (int64_t component = 0; component < 3; ++component) {
      const te::Expr stored = sample(component, y, x);
      const te::Expr centred = component == 0
                                   ? te::max(stored - YuvMatrix::of(conversion_.coding).black, 0)
                                   : stored - YuvMatrix::kNeutral;
      sum = sum + times_factor(centred * (1 << FromPixels::kSampleBits), gains[component]);
    }
    return te::clamp(sum, 0, 255 * kLevel);
  }

  const FromPixels& conversion_;
  runtime::Placement<Formula> placement_;
};

void check_sides(const Shape& sizes) {
  for (const int64_t axis : {1, 2}) {
    require(sizes[axis].lowest() >= 1 && sizes[axis].highest() <= runtime::kLongestFrameSide,
            "a side is {}, and must be from 1 to {} pixels", sizes[axis].without_ranges(),
            runtime::kLongestFrameSide);
  }
}

}  // namespace

TensorType FromPixels::infer(TensorTypes inputs) const {
  const std::vector<Plane>& planes = layout().planes;
  check_operand_count(inputs, std::ssize(planes));
  Shape shape = inputs[0].shape;
  for (size_t i = 0; i < planes.size(); ++i) {
    const Shape& own = inputs[i].shape;
    require(inputs[i].dtype == DType::UInt8 && own.size() == 4 &&
                own == plane_sizes(planes[i], shape[0], shape[1], shape[2], own[3]) &&
                own[3].lowest() >= planes[i].bytes && own[3].highest() <= planes[i].most_bytes,
            "{} holds no {} pixels", to_string(inputs[i]), name_of(format));
  }
  require((mean.count() == 1 || mean.count() == 3) && deviation.count() == mean.count(),
          "expected a mean and a deviation for each of 1 or 3 channels");
  require(framing.turns >= 0 && framing.turns < 4 && framing.fill >= 0 && framing.fill <= 255 &&
              (size.empty() || size.size() == 2),
          "expected up to 3 turns, a fill of up to 255, and a height and a width");
  shape[3] = mean.count();
  if (is_direct()) return {DType::Float32, shape};
  check_sides(shape);
  require(format != PixelFormat::Yuyv || may_divide(shape[2], 2),
          "yuyv pixels come in pairs, and the width is {}", shape[2].without_ranges());
  const auto [width, height] = framing.turned(shape[2], shape[1]);
  shape = {shape[0], height, width, shape[3]};
  std::ranges::copy(size, shape.begin() + 1);
  check_sides(shape);
  return {DType::Float32, shape};
}

std::vector<Requirement> FromPixels::requirements(TensorTypes inputs) const {
  if (format != PixelFormat::Yuyv) return {};
  return {{inputs[0].shape[2] % 2, 0, "yuyv pixels come in pairs, so the width must be even"}};
}

runtime::Placement<Formula> FromPixels::placement(const Shape& frame, const Shape& result) const {
  Framing own = framing;
  if (size.empty()) own.fit = runtime::Fit::Stretch;
  return own.place<Formula>({frame[2], frame[1]}, {result[2], result[1]});
}

std::array<int16_t, 3> FromPixels::fixed_gains_of(int64_t colour) const {
  std::array<int16_t, 3> gains{};
  std::ranges::transform(YuvMatrix::of(coding).gains_of(colour), gains.begin(), [](double gain) {
    return static_cast<int16_t>(
        std::lround(std::ldexp(gain, kFactorBits + kColourBits - kSampleBits)));
  });
  return gains;
}

FromPixels::Mix FromPixels::mix_of(int64_t channel) const {
  const double scale = 1 / deviation.reals()[channel];
  Mix mix{.offset = -mean.reals()[channel] * scale};
  if (format == PixelFormat::Gray) {
    mix.weights = {{0, scale}};
  } else if (mean.count() == 3) {
    mix.weights = {{is_bgr ? 2 - channel : channel, scale}};
  } else {
    for (int64_t colour = 0; colour < 3; ++colour)
      mix.weights.emplace_back(colour, kBrightnessShares[colour] * scale);
  }
  return mix;
}

te::Computation FromPixels::lower(TensorTypes inputs, const TensorType& result) const {
  const FrameSampler sampler(*this, inputs, result.shape);
  te::Expr value = te::literal(DType::Float32, 0);
  for (int64_t channel = 0; channel < mean.count(); ++channel) {
    const Mix mix = mix_of(channel);
    te::Expr sum = te::literal(DType::Float32, mix.offset);
    for (const auto& [colour, weight] : mix.weights)
      sum = sum + sampler.colour(colour) * te::literal(DType::Float32, weight);
    value = te::select(te::less(te::axis(3), channel), value, sum);
  }
  return te::single_stage({result.shape, value});
}

}  // namespace nncc::op
