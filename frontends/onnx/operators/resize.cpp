#include <algorithm>
#include <cmath>

#include "frontends/compose/resampling.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/compose/sizes.h"
#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

using compose::Filter;
using compose::Term;

/// One axis of a resize. Its scale is a fraction, so that positions that are whole come out whole.
struct AxisResize {
  int64_t axis = 0;
  Dim input;
  Dim output;
  /// Scalars of float64.
  Term scale_numerator;
  Term scale_denominator;
  double crop_start = 0;
  double crop_end = 1;

  Term number(const Formula& value) const { return scale_numerator.of(value); }
  Term scale() const { return scale_numerator / scale_denominator; }
  Term unscaled(const Term& position) const {
    return position * scale_denominator / scale_numerator;
  }
  /// Of the pixels for one result.
  double most_stretch() const {
    const std::optional<Tensor> known = scale().builder->constant_value(scale().value);
    // With a kept aspect ratio, an output may be half a pixel more than its scale gives.
    return known ? 1 / known->reals()[0]
                 : static_cast<double>(input.highest()) /
                       (static_cast<double>(std::max<int64_t>(output.lowest(), 1)) - 0.5);
  }
};

Term real_number(Builder& builder, double value) {
  return {&builder, builder.constant(Tensor::scalar(DType::Float64, value))};
}

struct Resize {
  std::vector<AxisResize> axes;
  compose::Resampling resampling;
  std::string coordinates = "asymmetric";
  /// Before opset 11: down when enlarging, up when shrinking.
  std::string rounding;
  bool antialias = false;
  double outside_value = 0;
};

Term source_position(const std::string& mode, const AxisResize& axis, const Term& x) {
  const Term half_pixel = axis.unscaled(x + 0.5) - 0.5;
  const Term is_single = axis.number(axis.output).below(2);
  if (mode == "asymmetric") return axis.unscaled(x);
  if (mode == "half_pixel") return half_pixel;
  if (mode == "pytorch_half_pixel") return is_single.picks(x, half_pixel);
  if (mode == "tf_half_pixel_for_nn") return axis.unscaled(x + 0.5);
  if (mode == "half_pixel_symmetric")
    return half_pixel + (axis.number(axis.input) - axis.unscaled(axis.number(axis.output))) / 2;

  const Term last = axis.number(axis.input - 1);
  const Term gaps = axis.number(max(axis.output - 1, 1));
  if (mode == "align_corners") return x * last / gaps;
  return is_single.picks(
      last * (axis.crop_start + axis.crop_end) / 2,
      last * axis.crop_start + x * (axis.crop_end - axis.crop_start) * last / gaps);
}

Term round_position(const std::string& mode, const AxisResize& axis, const Term& position) {
  using enum ScalarOp;
  if (mode == "round_prefer_floor") return (position - 0.5).apply(Ceil);
  if (mode == "round_prefer_ceil") return (position + 0.5).apply(Floor);
  if (!mode.empty()) return position.apply(mode == "ceil" ? Ceil : Floor);
  return axis.scale().below(1).picks(position.apply(Ceil), position.apply(Floor));
}

/// Tables that are made at run time cannot show that.
bool changes_nothing(Builder& builder, const Resize& resize, const AxisResize& axis) {
  const bool is_whole = axis.crop_start == 0 && axis.crop_end == 1;
  return axis.input == axis.output && is_whole && resize.coordinates != "tf_half_pixel_for_nn" &&
         builder.known_integers(axis.scale_numerator.equals(axis.scale_denominator).value) ==
             Formulas{1};
}

Value build(Builder& builder, Value x, const Resize& resize) {
  using enum ScalarOp;
  const bool is_nearest = resize.resampling.filter == Filter::Nearest;
  const DType dtype = builder.dtype(x);
  const DType working = is_float(dtype) || is_nearest ? dtype : DType::Float32;

  std::vector<compose::Samples> samples;
  Values outside_masks;
  for (const AxisResize& axis : resize.axes) {
    if (changes_nothing(builder, resize, axis)) continue;
    const Term position =
        source_position(resize.coordinates, axis,
                        {&builder, compose::positions(builder, axis.output, 0, 1, DType::Float64)});
    if (resize.coordinates == "tf_crop_and_resize") {
      Shape shape(builder.rank(x), 1);
      shape[axis.axis] = axis.output;
      const Term is_outside =
          position.below(0).apply(Or, axis.number(axis.input - 1).below(position));
      outside_masks.push_back(builder.reshape(is_outside.value, shape));
    }
    compose::Resampling resampling = resize.resampling;
    std::optional<Term> stretch;
    if (resize.antialias && axis.output != 0) {
      resampling.stretch = std::max(1.0, axis.most_stretch());
      stretch = axis.unscaled(axis.number(1)).apply(Max, axis.number(1));
    }
    samples.push_back({axis.axis, resampling,
                       is_nearest ? round_position(resize.rounding, axis, position) : position,
                       stretch});
  }

  Value result = compose::resample(builder, builder.cast(x, working), samples);
  for (const Value mask : outside_masks)
    result = builder.apply(Select, {mask, builder.scalar(result, resize.outside_value), result});
  return working == dtype ? result : builder.cast(builder.apply(Round, {result}), dtype);
}

/// In float32, where 10 * 0.7 is 7, as the exporter meant.
Dim scaled_size(Builder& builder, const Dim& size, double scale) {
  const auto at = [&](int64_t some) {
    const double scaled = std::floor(static_cast<float>(some) * static_cast<float>(scale));
    require(scale > 0 && scaled <= kMaxElements, "the scale {} is out of range", scale);
    return static_cast<int64_t>(scaled);
  };
  if (size.is_constant()) return at(size.value());
  const Term scaled = Term{&builder, builder.integers(DType::Float32, {}, {size})} * scale;
  return builder.measure(scaled.cast(DType::Int32).value, at(size.lowest()), at(size.highest()),
                         "a size is out of range" + builder.in_source());
}

std::vector<AxisResize> axes_by_scale(Builder& builder, const Shape& input, const Ints& axes,
                                      const std::vector<double>& scales) {
  require(scales.size() == axes.size(), "expected {} scales, and got {}", axes.size(), scales);
  std::vector<AxisResize> result;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim& size = input[axes[i]];
    result.push_back({axes[i], size, scaled_size(builder, size, scales[i]),
                      real_number(builder, scales[i]), real_number(builder, 1)});
  }
  return result;
}

std::vector<AxisResize> axes_by_size(Builder& builder, const Shape& input, const Ints& axes,
                                     const Shape& sizes, const std::string& policy) {
  require(sizes.size() == axes.size(), "expected {} sizes, and got {}", axes.size(), sizes);
  check_limits({DType::Float32, sizes});
  const Term one = real_number(builder, 1);
  std::vector<AxisResize> result;
  for (size_t i = 0; i < axes.size(); ++i)
    result.push_back({axes[i], input[axes[i]], sizes[i], one.of(sizes[i]), one.of(input[axes[i]])});
  if (policy == "stretch") return result;

  const bool is_within = policy == "not_larger";
  AxisResize leader = result.at(0);
  double most = static_cast<double>(leader.output.highest()) /
                static_cast<double>(std::max<int64_t>(leader.input.lowest(), 1));
  for (const AxisResize& axis : result) {
    const Term leads =
        is_within ? axis.scale().below(leader.scale()) : leader.scale().below(axis.scale());
    leader.scale_numerator = leads.picks(axis.scale_numerator, leader.scale_numerator);
    leader.scale_denominator = leads.picks(axis.scale_denominator, leader.scale_denominator);
    most = std::max(most, static_cast<double>(axis.output.highest()) /
                              static_cast<double>(std::max<int64_t>(axis.input.lowest(), 1)));
  }
  for (AxisResize& axis : result) {
    axis.scale_numerator = leader.scale_numerator;
    axis.scale_denominator = leader.scale_denominator;
    const double largest = is_within ? static_cast<double>(axis.output.highest())
                                     : static_cast<double>(axis.input.highest()) * most + 1;
    require(largest <= kMaxElements, "the sizes {} are out of range", sizes);
    axis.output =
        builder.measure((axis.number(axis.input) * axis.scale() + 0.5).cast(DType::Int32).value,
                        is_within ? 0 : axis.output.lowest(), static_cast<int64_t>(largest),
                        "a size is out of range" + builder.in_source());
  }
  return result;
}

Filter read_filter(OnnxNode& node) {
  const std::string mode = node.word("mode", {"nearest", "linear", "cubic", "bilinear"});
  if (mode == "nearest") return Filter::Nearest;
  return mode == "cubic" ? Filter::Cubic : Filter::Linear;
}

Values upsample(OnnxNode& node) {
  const Value x = node.input(0);
  const Shape input = node.builder().shape(x);
  const auto scales = node.opset() < 9 ? node.required<std::vector<double>>("scales")
                                       : node.constant_input(1).reals();
  return {build(node.builder(), x,
                {axes_by_scale(node.builder(), input, iota(0, std::ssize(input)), scales),
                 {read_filter(node)}})};
}

Values resize(OnnxNode& node) {
  if (node.opset() < 11) return upsample(node);
  const Value x = node.input(0);
  const Shape input = node.builder().shape(x);
  const Ints axes = compose::normalize_axes(
      node.attribute<Ints>("axes").value_or(iota(0, std::ssize(input))), std::ssize(input));
  const std::optional<Tensor> scales = node.optional_constant_input(2);
  const std::optional<Value> sizes = node.optional_input(3);
  require(scales.has_value() != (sizes && !node.builder().type(*sizes).is_empty()),
          "it needs either scales or sizes");
  const std::string policy =
      node.word("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});

  Resize resize{
      .axes = scales ? axes_by_scale(node.builder(), input, axes, scales->reals())
                     : axes_by_size(node.builder(), input, axes,
                                    compose::checked_sizes(node.builder(), node.sizes_input(3)),
                                    policy),
      .resampling = {read_filter(node), node.real("cubic_coeff_a", -0.75), 1,
                     node.flag("exclude_outside")},
      .coordinates =
          node.word("coordinate_transformation_mode",
                    {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                     "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
      .rounding =
          node.word("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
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

constexpr Operator kResizeOperators[] = {{"Resize", resize}, {"Upsample", upsample}};

}  // namespace

std::span<const Operator> resize_operators() { return kResizeOperators; }

}  // namespace nncc::onnx_import
