#include "frontends/compose/resampling.h"
#include "frontends/compose/sampling.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

using compose::Filter;
using compose::Term;

Term centres_of(Builder& builder, Filter filter, const ResizedAxis& axis, bool aligns_corners) {
  using enum ScalarOp;
  const Term position = axis.positions(builder);
  if (filter == Filter::Nearest)
    return (aligns_corners ? position.cast(DType::Float64) + 0.5 : position).apply(Floor);
  const Term centre = position - (axis.has_half_pixels ? 0.5 : 0);
  if (filter == Filter::Linear) return centre;
  // Bicubic weights come from a table with this many entries for a pixel.
  constexpr double kTableEntries = 1024;
  return (centre * kTableEntries).apply(Round) / kTableEntries;
}

template <Filter kFilter>
Values resize(Node& node) {
  Builder& builder = node.builder();
  std::vector<compose::Samples> axes;
  for (const ResizedAxis& axis : read_resized_axes(node)) {
    // With half pixels, bicubic is Keys' filter, and leaves out what lies beyond the edge.
    const bool is_keys = kFilter == Filter::Cubic && axis.has_half_pixels;
    axes.push_back({1 + std::ssize(axes),
                    {kFilter, is_keys ? -0.5 : -0.75, 1, is_keys},
                    centres_of(builder, kFilter, axis, node.flag("align_corners"))});
  }
  if (kFilter == Filter::Nearest) return {compose::resample(builder, node.input(0), axes)};
  require(!node.is_lite() || is_float(builder.dtype(node.input(0))),
          "it is supported only on floats");
  return {compose::resample(builder, builder.cast(node.input(0), DType::Float32), axes)};
}

double most_shrinking(const Dim& from, const Dim& to) {
  return std::max(
      static_cast<double>(from.highest()) / static_cast<double>(std::max<int64_t>(to.lowest(), 1)),
      1.0);
}

Values resize_area(Node& node) {
  Builder& builder = node.builder();
  std::vector<compose::Samples> axes;
  for (const ResizedAxis& axis : read_resized_axes(node)) {
    const Term start = axis.positions(builder).cast(DType::Float64);
    const Term step =
        start.of(axis.from - axis.corner).apply(ScalarOp::Round) / start.of(axis.to - axis.corner);
    axes.push_back(
        {1 + std::ssize(axes),
         {.filter = Filter::Area, .stretch = most_shrinking(axis.from, axis.to - axis.corner)},
         start + step / 2 - 0.5,
         step});
  }
  return {compose::resample(builder, builder.cast(node.input(0), DType::Float32), axes)};
}

Filter read_kernel_type(Node& node) {
  const std::vector<std::string> names = {"lanczos3", "lanczos1", "lanczos5",  "gaussian",
                                          "box",      "triangle", "keyscubic", "mitchellcubic"};
  using enum Filter;
  constexpr std::array kFilters = {Lanczos3, Lanczos1, Lanczos5, Gaussian,
                                   Box,      Linear,   Cubic,    Mitchell};
  return kFilters.at(std::ranges::find(names, node.word("kernel_type", names)) - names.begin());
}

/// What lies beyond the input is 0.
Values scale_and_translate(Node& node) {
  using enum ScalarOp;
  Builder& builder = node.builder();
  const Filter filter = read_kernel_type(node);
  const bool antialiases = node.flag("antialias", true);
  std::vector<compose::Samples> axes;
  Values masks;
  for (const ResizedAxis& axis : read_resized_axes(node)) {
    const auto own = [&](size_t input) {
      return Term{&builder,
                  builder.reshape(builder.slice(node.input(input), 0, std::ssize(axes), 1), {})};
    };
    const Term step = own(2).of(1) / own(2);
    const Term place =
        (Term{&builder, compose::positions(builder, axis.to, 0, 1, DType::Float32)} + 0.5) * step -
        step * own(3);
    const Term stretch = antialiases ? step.apply(Max, step.of(1)) : step.of(1);
    const std::optional<Tensor> known = builder.constant_value(stretch.value);
    const double most = known ? known->reals()[0] : most_shrinking(axis.from, axis.to) * (1 + 1e-6);
    builder.check(step.of(0).below(step).apply(And, stretch.apply(LessEqual, step.of(most))).value,
                  "a scale is not above 0, or shrinks the picture to less than the result" +
                      builder.in_source());
    const Term is_outside = place.below(0).apply(Or, place.of(axis.from).below(place));
    masks.push_back(compose::insert_axes(builder, is_outside.value, iota(std::ssize(axes) - 2, 0)));
    axes.push_back({1 + std::ssize(axes), {filter, -0.5, most, true}, place - 0.5, stretch});
  }
  Value result = compose::resample(builder, builder.cast(node.input(0), DType::Float32), axes);
  for (const Value mask : masks)
    result = builder.apply(Select, {mask, builder.scalar(result, 0), result});
  return {result};
}

/// Boxes have their corners as shares of the picture, from the centre of its first pixel to that of
/// its last.
Values crop_and_resize(Node& node) {
  using enum ScalarOp;
  Builder& builder = node.builder();
  const Value x = builder.cast(node.input(0), DType::Float32);
  const Shape sizes = builder.shape(x);
  const Shape crop = node.shape_input(3);
  require(sizes.size() == 4 && crop.size() == 2 && builder.rank(node.input(1)) == 2,
          "cannot crop shape {} to {}", sizes, crop);
  const bool is_nearest = node.word("method", {"bilinear", "nearest"}) == "nearest";
  std::vector<compose::Taps> axes;
  Term is_inside{&builder, builder.constant(Tensor::scalar(DType::Bool, 1))};
  for (const int64_t axis : {0, 1}) {
    const auto corner = [&](int64_t column) {
      return Term{&builder,
                  compose::insert_axes(builder, builder.slice(node.input(1), 1, column, 1), {2})};
    };
    const Term index{&builder,
                     compose::positions(builder, crop[axis], 1 + axis, 3, DType::Float32)};
    const Term last = index.of(sizes[1 + axis] - 1);
    const Term step = (corner(axis + 2) - corner(axis)) * last / index.of(max(crop[axis] - 1, 1));
    const Term place = index.of(crop[axis])
                           .below(2)
                           .picks((corner(axis) + corner(axis + 2)) * 0.5 * last,
                                  corner(axis) * last + index * step);
    is_inside = is_inside.apply(
        And, index.of(0).apply(LessEqual, place).apply(And, place.apply(LessEqual, last)));
    axes.push_back(is_nearest ? compose::nearest_taps(builder, (place + 0.5).apply(Floor).value)
                              : compose::linear_taps(builder, place.value));
  }
  const Value images = compose::insert_axes(
      builder, compose::checked_indices(builder, node.indices_input(2, sizes[0]), sizes[0]),
      {1, 2});
  return {builder.apply(Select, {compose::insert_axes(builder, is_inside.value, {3}),
                                 compose::interpolate(builder, x, images, axes, false),
                                 builder.scalar(x, node.real("extrapolation_value", 0))})};
}

constexpr Operator kResizeOperators[] = {
    {"CropAndResize", "", crop_and_resize},
    {"ResizeArea", "", resize_area},
    {"ResizeBicubic", "", resize<Filter::Cubic>},
    {"ResizeBilinear", "RESIZE_BILINEAR", resize<Filter::Linear>},
    {"ResizeNearestNeighbor", "RESIZE_NEAREST_NEIGHBOR", resize<Filter::Nearest>},
    {"ScaleAndTranslate", "", scale_and_translate},
};

}  // namespace

std::span<const Operator> resize_operators() { return kResizeOperators; }

Term ResizedAxis::positions(Builder& builder) const {
  const Term index{&builder, compose::positions(builder, to, 0, 1, DType::Float32)};
  // Round changes no size, but keeps an open one from folding into exact fractions.
  const Term step = index.of(from - corner).apply(ScalarOp::Round) / index.of(to - corner);
  return (index + (has_half_pixels ? 0.5 : 0)) * step;
}

std::array<ResizedAxis, 2> read_resized_axes(Node& node) {
  const Shape from = node.builder().shape(node.input(0));
  Shape to = node.shape_input(1);
  require(from.size() == 4 && to.size() == 2, "cannot resize shape {} to {}", from, to);
  check_limits({DType::Float32, to});
  for (Dim& size : to) {
    node.builder().check(less(0, size),
                         "cannot resize to a size of 0" + node.builder().in_source());
    size = max(size, 1);
  }
  const auto axis = [&](size_t index) {
    return ResizedAxis{from[1 + index], to[index],
                       node.flag("align_corners") ? less(1, to[index]) : 0,
                       node.flag("half_pixel_centers")};
  };
  return {axis(0), axis(1)};
}

}  // namespace nncc::tensorflow
