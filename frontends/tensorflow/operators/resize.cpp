#include "frontends/compose/resampling.h"
#include "frontends/compose/selection.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

using compose::Filter;
using compose::Term;

struct Convention {
  Filter filter = Filter::Nearest;
  bool aligns_corners = false;
  bool has_half_pixels = false;
};

/// One axis, with 1 for the corner that its two sizes lose where corners are aligned.
struct Extents {
  Dim from;
  Dim to;
  Formula corner;
};

/// In float32, as TensorFlow computes it: its rounding decides which pixel is the nearest.
Term centres_of(Builder& builder, const Convention& convention, const Extents& extents) {
  using enum ScalarOp;
  const auto& [from, to, corner] = extents;
  const Term index{&builder, compose::positions(builder, to, 0, 1, DType::Float32)};
  const double half = convention.has_half_pixels ? 0.5 : 0;
  const Term position = (index + half) * (index.of(from - corner) / index.of(to - corner));
  if (convention.filter == Filter::Nearest)
    return convention.aligns_corners ? position.cast(DType::Float64) + 0.5 : position;
  if (convention.filter == Filter::Linear) return position - half;
  // Bicubic weights come from a table with this many entries for a pixel.
  constexpr double kTableEntries = 1024;
  return ((position - half) * kTableEntries).apply(Round) / kTableEntries;
}

/// LiteRT's bilinear resize of signed integers takes steps that are whole 1024ths of a pixel.
Term fixed_point_centres_of(Builder& builder, const Convention& convention,
                            const Extents& extents) {
  constexpr int64_t kOne = 1024;
  const auto& [from, to, corner] = extents;
  const Term index{&builder, compose::positions(builder, to, 0, 1, DType::Float64)};
  const Formula step = (kOne * (from - corner) + (to - corner) / 2) / (to - corner);
  const Formula shift = convention.has_half_pixels ? step / 2 - kOne / 2 : 0;
  return (index * index.of(step) + index.of(shift)) / kOne;
}

template <Filter kFilter>
Values resize(Node& node) {
  Builder& builder = node.builder();
  const Convention convention{kFilter, node.flag("align_corners"), node.flag("half_pixel_centers")};
  const Shape from = builder.shape(node.input(0));
  const Shape to = node.shape_input(1);
  require(from.size() == 4 && to.size() == 2, "cannot resize shape {} to {}", from, to);
  check_limits({DType::Float32, to});
  require(element_count(to).lowest() > 0, "cannot resize to {}", to);
  const bool is_fixed_point =
      kFilter == Filter::Linear && node.is_quantized() && !is_unsigned(node.result_type("", {}));
  const auto centres = is_fixed_point ? fixed_point_centres_of : centres_of;
  std::vector<compose::Samples> axes;
  for (const int64_t axis : {1, 2}) {
    // With half pixels, bicubic is Keys' filter, and leaves out what lies beyond the edge.
    const bool is_keys = kFilter == Filter::Cubic && convention.has_half_pixels;
    const Dim& size = to[axis - 1];
    const Term places = centres(builder, convention,
                                {from[axis], size, convention.aligns_corners ? less(1, size) : 0});
    axes.push_back({axis,
                    {kFilter, is_keys ? -0.5 : -0.75, 1, is_keys},
                    kFilter == Filter::Nearest ? places.apply(ScalarOp::Floor) : places});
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

}  // namespace nncc::tensorflow
