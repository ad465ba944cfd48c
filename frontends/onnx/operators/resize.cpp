#include <algorithm>
#include <cmath>

#include "frontends/compose/shapes.h"
#include "frontends/compose/windows.h"
#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

/// One axis of a resize. Its scale is a fraction, so that positions that are whole come out whole.
struct AxisResize {
  int64_t axis = 0;
  double input = 0;
  double output = 0;
  double scale_numerator = 1;
  double scale_denominator = 1;
  double crop_start = 0;
  double crop_end = 1;

  double scale() const { return scale_numerator / scale_denominator; }
  double unscaled(double position) const { return position * scale_denominator / scale_numerator; }
};

struct Resize {
  std::vector<AxisResize> axes;
  op::Resampling resampling;
  std::string coordinates = "asymmetric";
  /// Before opset 11: down when enlarging, up when shrinking.
  std::string rounding;
  bool antialias = false;
  double outside_value = 0;
};

double source_position(const std::string& mode, const AxisResize& axis, double x) {
  const double half_pixel = axis.unscaled(x + 0.5) - 0.5;
  if (mode == "asymmetric") return axis.unscaled(x);
  if (mode == "half_pixel") return half_pixel;
  if (mode == "pytorch_half_pixel") return axis.output > 1 ? half_pixel : 0;
  if (mode == "tf_half_pixel_for_nn") return axis.unscaled(x + 0.5);
  if (mode == "half_pixel_symmetric")
    return half_pixel + (axis.input - axis.unscaled(axis.output)) / 2;
  const double last = axis.input - 1;
  if (mode == "align_corners") return axis.output > 1 ? x * last / (axis.output - 1) : 0;
  if (axis.output == 1) return (axis.crop_start + axis.crop_end) * last / 2;
  return axis.crop_start * last + x * (axis.crop_end - axis.crop_start) * last / (axis.output - 1);
}

double round_position(const std::string& mode, const AxisResize& axis, double position) {
  if (mode == "round_prefer_floor") return std::ceil(position - 0.5);
  if (mode == "round_prefer_ceil") return std::floor(position + 0.5);
  return mode == "ceil" || (mode.empty() && axis.scale() < 1) ? std::ceil(position)
                                                              : std::floor(position);
}

Value build(Builder& builder, Value x, const Resize& resize) {
  const bool is_nearest = resize.resampling.filter == op::Filter::Nearest;
  const DType dtype = builder.dtype(x);
  const DType working = is_float(dtype) || is_nearest ? dtype : DType::Float32;
  std::vector<compose::Samples> samples;
  Values inside_masks;
  for (const AxisResize& axis : resize.axes) {
    std::vector<double> centres;
    Ints inside;
    for (int64_t i = 0; i < static_cast<int64_t>(axis.output); ++i) {
      const double position = source_position(resize.coordinates, axis, static_cast<double>(i));
      inside.push_back(position >= 0 && position <= axis.input - 1 ? 1 : 0);
      centres.push_back(is_nearest ? round_position(resize.rounding, axis, position) : position);
    }
    if (resize.coordinates == "tf_crop_and_resize" && std::ranges::count(inside, 0) > 0) {
      Ints sizes(builder.rank(x), 1);
      sizes[axis.axis] = std::ssize(inside);
      inside_masks.push_back(builder.constant(Tensor::of_integers(DType::Bool, sizes, inside)));
    }
    op::Resampling resampling = resize.resampling;
    if (resize.antialias && !centres.empty()) resampling.stretch = std::max(1.0, 1 / axis.scale());
    samples.push_back({axis.axis, resampling, centres});
  }
  Value result = compose::resample(builder, builder.cast(x, working), samples);
  for (const Value mask : inside_masks) {
    result = builder.apply(ScalarOp::Select,
                           {mask, result, builder.scalar(result, resize.outside_value)});
  }
  return working == dtype ? result : builder.cast(builder.apply(ScalarOp::Round, {result}), dtype);
}

std::vector<AxisResize> axes_by_scale(const Ints& input, const Ints& axes,
                                      const std::vector<double>& scales) {
  require(scales.size() == axes.size(), "expected {} scales, and got {}", axes.size(), scales);
  std::vector<AxisResize> result;
  for (size_t i = 0; i < axes.size(); ++i) {
    // In float32, where 10 * 0.7 is 7, as the exporter meant.
    const double output =
        std::floor(static_cast<float>(input[axes[i]]) * static_cast<float>(scales[i]));
    require(scales[i] > 0 && output <= kMaxElements, "the scale {} is out of range", scales[i]);
    result.push_back({axes[i], static_cast<double>(input[axes[i]]), output, scales[i]});
  }
  return result;
}

std::vector<AxisResize> axes_by_size(const Ints& input, const Ints& axes, const Ints& sizes,
                                     const std::string& policy) {
  require(sizes.size() == axes.size(), "expected {} sizes, and got {}", axes.size(), sizes);
  check_limits({DType::Float32, to_shape(sizes)});
  std::vector<AxisResize> result;
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto from = static_cast<double>(input[axes[i]]);
    const auto to = static_cast<double>(sizes[i]);
    result.push_back({axes[i], from, to, to, from});
  }
  if (policy == "stretch") return result;
  const auto [least, most] = std::ranges::minmax(result, {}, &AxisResize::scale);
  const AxisResize& leader = policy == "not_larger" ? least : most;
  for (AxisResize& axis : result) {
    axis.scale_numerator = leader.scale_numerator;
    axis.scale_denominator = leader.scale_denominator;
    axis.output = std::floor(axis.input * axis.scale() + 0.5);
    require(axis.output <= kMaxElements, "the sizes {} are out of range", sizes);
  }
  return result;
}

op::Filter read_filter(OnnxNode& node) {
  const std::string mode = node.word("mode", {"nearest", "linear", "cubic", "bilinear"});
  if (mode == "nearest") return op::Filter::Nearest;
  return mode == "cubic" ? op::Filter::Cubic : op::Filter::Linear;
}

Values upsample(OnnxNode& node) {
  const Value x = node.input(0);
  const Ints input = node.builder().sizes(x);
  const auto scales = node.opset() < 9 ? node.required<std::vector<double>>("scales")
                                       : node.constant_input(1).reals();
  return {build(node.builder(), x,
                {axes_by_scale(input, iota(0, std::ssize(input)), scales), {read_filter(node)}})};
}

Values resize(OnnxNode& node) {
  if (node.opset() < 11) return upsample(node);
  const Value x = node.input(0);
  const Ints input = node.builder().sizes(x);
  const Ints axes = compose::normalize_axes(
      node.attribute<Ints>("axes").value_or(iota(0, std::ssize(input))), std::ssize(input));
  const std::optional<Tensor> scales = node.optional_constant_input(2);
  const std::optional<Tensor> sizes = node.optional_constant_input(3);
  require(scales.has_value() != sizes.has_value(), "it needs either scales or sizes");
  const std::string policy =
      node.word("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});

  Resize resize{.axes = scales ? axes_by_scale(input, axes, scales->reals())
                               : axes_by_size(input, axes, sizes.value().integers(), policy),
                .resampling = {read_filter(node), node.real("cubic_coeff_a", -0.75), 1,
                               node.flag("exclude_outside")},
                .coordinates = node.word(
                    "coordinate_transformation_mode",
                    {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                     "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
                .rounding = node.word("nearest_mode",
                                      {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
                .antialias = node.flag("antialias"),
                .outside_value = node.real("extrapolation_value", 0)};
  node.optional_input(1);
  if (resize.coordinates == "tf_crop_and_resize") {
    const std::vector<double> region = node.constant_input(1).reals();
    require(region.size() == 2 * axes.size(), "expected {} values in roi, and got {}",
            2 * axes.size(), region.size());
    for (size_t i = 0; i < axes.size(); ++i) {
      resize.axes[i].crop_start = region[i];
      resize.axes[i].crop_end = region[i + axes.size()];
    }
  }
  return {build(node.builder(), x, resize)};
}

constexpr Operator kOperators[] = {{"Resize", resize}, {"Upsample", upsample}};

}  // namespace

std::span<const Operator> resize_operators() { return kOperators; }

}  // namespace nncc::onnx_import
