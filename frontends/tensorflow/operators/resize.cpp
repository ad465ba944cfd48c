#include "frontends/compose/resampling.h"
#include "frontends/compose/selection.h"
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

constexpr Operator kOperators[] = {
    {"ResizeBicubic", "", resize<Filter::Cubic>},
    {"ResizeBilinear", "RESIZE_BILINEAR", resize<Filter::Linear>},
    {"ResizeNearestNeighbor", "RESIZE_NEAREST_NEIGHBOR", resize<Filter::Nearest>},
};

}  // namespace

std::span<const Operator> resize_operators() { return kOperators; }

Term ResizedAxis::positions(Builder& builder) const {
  const Term index{&builder, compose::positions(builder, to, 0, 1, DType::Float32)};
  // Round changes no size, but keeps an open one from folding into exact fractions.
  const Term step = index.of(from - corner).apply(ScalarOp::Round) / index.of(to - corner);
  return (index + (has_half_pixels ? 0.5 : 0)) * step;
}

std::array<ResizedAxis, 2> read_resized_axes(Node& node) {
  const Shape from = node.builder().shape(node.input(0));
  const Shape to = node.shape_input(1);
  require(from.size() == 4 && to.size() == 2, "cannot resize shape {} to {}", from, to);
  check_limits({DType::Float32, to});
  require(element_count(to).lowest() > 0, "cannot resize to {}", to);
  const auto axis = [&](size_t index) {
    return ResizedAxis{from[1 + index], to[index],
                       node.flag("align_corners") ? less(1, to[index]) : 0,
                       node.flag("half_pixel_centers")};
  };
  return {axis(0), axis(1)};
}

}  // namespace nncc::tensorflow
