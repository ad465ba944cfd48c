#include "frontends/compose/sampling.h"

#include "frontends/compose/math.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/compose/term.h"
#include "frontends/onnx/operators.h"
#include "frontends/onnx/windows.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;
using compose::Taps;
using compose::Term;

Value component(Builder& builder, Value x, int64_t axis, int64_t index) {
  return compose::drop_axes(builder, builder.slice(x, axis, index, 1), {axis});
}

/// Mirrors whole positions at the centres of the edge elements, or else at their outer sides.
Value reflect(Builder& builder, Value positions, const Dim& size, bool at_centres) {
  const Formula period = max(at_centres ? 2 * (size - 1) : 2 * size, 1);
  const Value phase =
      compose::floor_remainder(builder, positions, builder.scalar(positions, period));
  const Value far_end = builder.scalar(phase, at_centres ? period : period - 1);
  return builder.apply(Min, {phase, builder.apply(Subtract, {far_end, phase})});
}

Values grid_sample(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = compose::to_channels_last(builder, node.input(0));
  const int64_t rank = builder.rank(x);
  const Shape sizes = builder.shape(x);
  Shape points = builder.shape(node.input(1));
  require(std::ssize(points) == rank && points.back() == rank - 2 && may_equal(points[0], sizes[0]),
          "a grid of shape {} does not fit the input", points);
  points[0] = sizes[0];
  const Value grid = builder.expect(node.input(1), points);
  const std::string mode = node.word("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string padding = node.word("padding_mode", {"zeros", "border", "reflection"});
  const bool aligns_corners = node.flag("align_corners");
  auto taps_at = mode == "nearest" ? compose::nearest_taps : compose::linear_taps;
  if (mode.ends_with("cubic")) taps_at = compose::cubic_taps;
  std::vector<Taps> axes;
  for (int64_t axis = 1; axis < rank - 1; ++axis) {
    const Dim& size = sizes[axis];
    // The grid names the last axis first.
    const Value from_edge =
        builder.apply(Add, component(builder, grid, rank - 1, rank - 2 - axis), 1);
    Value places = builder.apply(
        Multiply,
        {from_edge,
         builder.apply(Divide, builder.scalar(grid, size - (aligns_corners ? 1 : 0)), 2)});
    if (!aligns_corners) places = builder.apply(Subtract, places, 0.5);
    Taps& taps = axes.emplace_back(taps_at(builder, places));
    if (padding == "reflection")
      taps.positions = reflect(builder, taps.positions, size, aligns_corners);
  }
  const Value images = compose::positions(builder, sizes[0], 0, rank - 1);
  return {compose::to_channels_first(
      builder, compose::interpolate(builder, x, images, axes, padding == "zeros"))};
}

Values affine_grid(OnnxNode& node) {
  Builder& builder = node.builder();
  const Shape sizes = compose::checked_sizes(builder, node.sizes_input(1));
  const int64_t count = std::ssize(sizes) - 2;
  require(count >= 1, "the size {} has no spatial axis", sizes);
  const Value theta = builder.expect(node.input(0), {sizes[0], count, count + 1});
  const bool aligns_corners = node.flag("align_corners");
  const auto column = [&](int64_t index) {
    return compose::insert_axes(builder, component(builder, theta, 2, index), iota(1, count + 1));
  };
  Value grid = column(count);
  for (int64_t axis = 1; axis <= count; ++axis) {
    const Dim& size = sizes[axis + 1];
    const Term index{&builder, compose::positions(builder, size, axis, count + 2, DType::Float64)};
    const Term half_steps = index * 2 + (aligns_corners ? 0 : 1);
    const Value place = (half_steps / index.of(max(size - (aligns_corners ? 1 : 0), 1)) - 1)
                            .cast(builder.dtype(theta))
                            .value;
    grid = builder.apply(Add, {grid, builder.apply(Multiply, {place, column(count - axis)})});
  }
  return {grid};
}

/// One axis of the samples of all regions, as [regions, bins y, bins x, samples y, samples x].
struct RegionSamples {
  Taps taps;
  Value is_used;
  Value count;
};

RegionSamples sample_regions(OnnxNode& node, int64_t axis, const Dim& size) {
  Builder& builder = node.builder();
  const bool is_half_pixel =
      node.opset() >= 16 && node.word("coordinate_transformation_mode",
                                      {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const auto corner = [&](int64_t index) {
    const Value given =
        compose::insert_axes(builder, component(builder, node.input(1), 1, index), {1, 2, 3, 4});
    return builder.apply(Subtract, builder.apply(Multiply, given, node.real("spatial_scale", 1)),
                         is_half_pixel ? 0.5 : 0);
  };
  const Value start = corner(1 - axis);
  Value length = builder.apply(Subtract, {corner(3 - axis), start});
  if (!is_half_pixel) length = builder.apply(Max, length, 1);
  const int64_t bins = node.integer(axis == 0 ? "output_height" : "output_width", 1);
  require(bins >= 1, "it has {} bins", bins);
  const Value bin = builder.apply(Divide, length, static_cast<double>(bins));

  int64_t most = node.integer("sampling_ratio", 0);
  const Value count =
      most > 0 ? builder.scalar(bin, static_cast<double>(most)) : builder.apply(Ceil, {bin});
  if (most <= 0) {
    most = ceil_div(size.highest() + 2, bins);
    builder.check(
        builder.reshape(
            builder.reduce(Min, builder.apply(LessEqual, count, static_cast<double>(most)),
                           iota(0, 5)),
            {}),
        "with sampling_ratio 0, no region of a RoiAlign may be larger than its input");
  }
  const DType dtype = builder.dtype(bin);
  const Value sample = compose::positions(builder, most, 3 + axis, 5, dtype);
  const Value within =
      builder.apply(Divide, {builder.apply(Add, sample, 0.5), builder.apply(Max, count, 1)});
  const Value steps =
      builder.apply(Add, {compose::positions(builder, bins, 1 + axis, 5, dtype), within});
  const Value place = builder.apply(Add, {start, builder.apply(Multiply, {steps, bin})});
  const Value inside = builder.apply(Min, builder.apply(Max, place, 0), size - 1);
  Taps taps = compose::linear_taps(builder, inside);
  const Value is_near =
      builder.apply(LessEqual, builder.apply(Abs, {builder.apply(Subtract, {place, inside})}), 1);
  taps.weights = builder.apply(
      Select, {compose::insert_axes(builder, is_near, {-1}), taps.weights, builder.scalar(bin, 0)});
  return {taps, builder.apply(Less, {sample, count}), count};
}

Values roi_align(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = compose::to_channels_last(builder, node.input(0));
  const Shape sizes = builder.shape(x);
  require(sizes.size() == 4 && builder.rank(node.input(1)) == 2,
          "expected images and a matrix of regions");
  const RegionSamples down = sample_regions(node, 0, sizes[1]);
  const RegionSamples across = sample_regions(node, 1, sizes[2]);
  const Value images = compose::insert_axes(
      builder, compose::checked_indices(builder, node.input(2), sizes[0]), {1, 2, 3, 4});
  compose::Sampling sampling(builder, x, images, {down.taps, across.taps}, false);
  const auto with_ones = [&](Value value, const Ints& axes) {
    return compose::insert_axes(builder, builder.raise_rank(value, 5), axes);
  };
  const Value is_used = builder.apply(And, {down.is_used, across.is_used});
  const Value zero = builder.scalar(x, 0);
  if (node.word("mode", {"avg", "max"}) == "max") {
    // ONNX takes the largest of the weighted taps, and not of their sums.
    const Ints samples = {3, 4, 5, 6};
    const Value counts = with_ones(is_used, {5, 6, 7});
    const Value taps =
        builder.apply(Select, {counts, sampling.weighted(builder),
                               builder.scalar(x, -std::numeric_limits<double>::infinity())});
    const Value largest = builder.apply(
        Select, {builder.reduce(Max, counts, samples), builder.reduce(Max, taps, samples), zero});
    return {compose::to_channels_first(builder, compose::drop_axes(builder, largest, samples))};
  }
  if (node.integer("sampling_ratio", 0) <= 0) {
    // Samples that a region does not have read a pixel of zeros, since no weight cancels a NaN.
    const Value spare = builder.scalar(sampling.rows, builder.shape(sampling.pixels)[0]);
    sampling.pixels = builder.pad(sampling.pixels, {0, 0}, {1, 0});
    sampling.rows = builder.apply(Select, {with_ones(is_used, {5, 6}), sampling.rows, spare});
    sampling.weights = builder.apply(Select, {with_ones(is_used, {5, 6}), sampling.weights, zero});
  }
  const Value count = builder.apply(Max, builder.apply(Multiply, {down.count, across.count}), 1);
  sampling.weights = builder.apply(Divide, {sampling.weights, with_ones(count, {5, 6})});
  return {compose::to_channels_first(builder, sampling.sum(builder, 4))};
}

Values deformable_conv(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = compose::to_channels_last(builder, node.input(0));
  const Ints kernel = read_kernel(node, builder.sizes(node.input(1)));
  const op::Window window = read_window(node, builder.type(x), kernel);
  const auto plain = compose::WindowTaps::of(window, kernel, compose::Same::No, builder.type(x));
  const Shape sizes = builder.shape(x);
  const int64_t count = window.rank();
  const int64_t taps = product(kernel);
  const int64_t fields = node.integer("offset_group", 1);
  require(fields >= 1 && sizes.back().value() % fields == 0,
          "{} channels cannot form {} offset groups", sizes.back(), fields);
  const Shape slid = window.slide(builder.type(x), kernel, 1);
  const Dim points = element_count(plain.places);
  const Dim images = sizes[0] * fields;
  const auto at_each_place = [&](Value given, int64_t planes) {
    Shape shape = {sizes[0], fields * taps * planes};
    shape.insert(shape.end(), plain.places.begin(), plain.places.end());
    return builder.expect(given, shape);
  };

  // Each group of offsets samples its channels as an image of their own.
  Shape split = sizes;
  split.back() = fields;
  split.emplace_back(sizes.back() / fields);
  const Value pictures = compose::merge_leading_axes(
      builder, compose::move_axis(builder, builder.reshape(x, split), count + 1, 1), 2);
  const Value offsets =
      builder.reshape(at_each_place(node.input(2), count), {images, taps, count, points});
  std::vector<Taps> axes;
  for (int64_t axis = 0; axis < count; ++axis) {
    axes.push_back(compose::linear_taps(
        builder,
        builder.apply(Add, {component(builder, offsets, 2, axis),
                            builder.cast(plain.coordinates(builder, axis), builder.dtype(x))})));
  }
  Value columns = compose::interpolate(builder, pictures, compose::positions(builder, images, 0, 3),
                                       axes, true);
  if (const std::optional<Value> mask = node.optional_input(4))
    columns = builder.apply(
        Multiply, {columns, builder.reshape(at_each_place(*mask, 1), {images, taps, points, 1})});
  // A convolution along the taps then has just one place.
  columns = builder.transpose(
      builder.reshape(columns, {sizes[0], fields, taps, points, split.back()}), {0, 3, 2, 1, 4});
  const Ints weights = builder.sizes(node.input(1));
  Value y = builder.add(
      op::Conv{op::Window::plain(2), node.integer("group", 1)},
      {builder.reshape(columns, {sizes[0], points, taps, sizes.back()}),
       builder.transpose(builder.reshape(node.input(1), {weights[0], weights[1], 1, taps}),
                         {2, 3, 1, 0})});
  if (const std::optional<Value> bias = node.optional_input(3)) y = builder.apply(Add, {y, *bias});
  Shape shape = slid;
  shape.back() = weights[0];
  return {compose::to_channels_first(builder, builder.reshape(y, shape))};
}

constexpr Operator kSamplingOperators[] = {
    {"AffineGrid", affine_grid},
    {"DeformConv", deformable_conv},
    {"GridSample", grid_sample},
    {"RoiAlign", roi_align},
};

}  // namespace

std::span<const Operator> sampling_operators() { return kSamplingOperators; }

}  // namespace nncc::onnx_import
