#include "compiler/ops/pixels.h"

#include "compiler/ops/checks.h"

namespace nncc::op {

int64_t bytes_per_pixel(PixelFormat format) {
  if (format == PixelFormat::Gray) return 1;
  return format == PixelFormat::Rgb || format == PixelFormat::Bgr ? 3 : 4;
}

TensorType FromPixels::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 1);
  Shape shape = inputs[0].shape;
  require(
      inputs[0].dtype == DType::UInt8 && shape.size() == 4 && shape[3] == bytes_per_pixel(format),
      "{} holds no {} pixels", to_string(inputs[0]), name_of(format));
  require((mean.count() == 1 || mean.count() == 3) && deviation.count() == mean.count(),
          "expected a mean and a deviation for each of 1 or 3 channels");
  shape[3] = mean.count();
  return {DType::Float32, shape};
}

FromPixels::Mix FromPixels::mix_of(int64_t channel) const {
  const double scale = 1 / deviation.reals()[channel];
  Mix mix{.offset = -mean.reals()[channel] * scale};
  const bool is_blue_first = format == PixelFormat::Bgr || format == PixelFormat::Bgra;
  const auto byte_of = [&](int64_t color) { return is_blue_first ? 2 - color : color; };
  if (format == PixelFormat::Gray) {
    mix.weights = {{0, scale}};
  } else if (mean.count() == 3) {
    mix.weights = {{byte_of(channel), scale}};
  } else {
    // ITU-R BT.601, as in OpenCV and Pillow.
    mix.weights = {
        {byte_of(0), 0.299 * scale}, {byte_of(1), 0.587 * scale}, {byte_of(2), 0.114 * scale}};
  }
  return mix;
}

te::Computation FromPixels::lower(TensorTypes, const TensorType& result) const {
  te::Expr value = te::literal(DType::Float32, 0);
  for (int64_t channel = 0; channel < mean.count(); ++channel) {
    const Mix mix = mix_of(channel);
    te::Expr sum = te::literal(DType::Float32, mix.offset);
    for (const auto& [byte, weight] : mix.weights) {
      te::Exprs coordinates = te::axes(3);
      coordinates.emplace_back(byte);
      sum = sum + te::cast(DType::Float32, te::load(te::operand(0), DType::UInt8, coordinates)) *
                      te::literal(DType::Float32, weight);
    }
    value = te::select(te::less(te::axis(3), channel), value, sum);
  }
  return te::single_stage({result.shape, value});
}

}  // namespace nncc::op
