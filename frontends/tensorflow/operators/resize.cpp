#include <cmath>

#include "frontends/compose/windows.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

using op::Filter;

struct Convention {
  Filter filter = Filter::Nearest;
  bool aligns_corners = false;
  bool has_half_pixels = false;
};

/// In float32, as TensorFlow computes it: its rounding decides which pixel is the nearest.
double centre_of(const Convention& convention, int64_t index, int64_t from, int64_t to) {
  const int64_t corner = convention.aligns_corners && to > 1 ? 1 : 0;
  const float scale = static_cast<float>(from - corner) / static_cast<float>(to - corner);
  const float half = convention.has_half_pixels ? 0.5F : 0;
  const float position = (static_cast<float>(index) + half) * scale;
  if (convention.filter == Filter::Nearest)
    return convention.aligns_corners ? std::round(position) : std::floor(position);
  if (convention.filter == Filter::Linear) return position - half;
  // Bicubic weights come from a table with this many entries for a pixel.
  constexpr double kTableEntries = 1024;
  return std::nearbyint((position - half) * kTableEntries) / kTableEntries;
}

/// LiteRT's bilinear resize of signed integers takes steps that are whole 1024ths of a pixel.
double fixed_point_centre_of(const Convention& convention, int64_t index, int64_t from,
                             int64_t to) {
  constexpr int64_t kOne = 1024;
  const int64_t corner = convention.aligns_corners && to > 1 ? 1 : 0;
  const int64_t step = (kOne * (from - corner) + (to - corner) / 2) / (to - corner);
  const int64_t shift = convention.has_half_pixels ? step / 2 - kOne / 2 : 0;
  return static_cast<double>(index * step + shift) / kOne;
}

template <Filter kFilter>
Values resize(Node& node) {
  Builder& builder = node.builder();
  const Convention convention{kFilter, node.flag("align_corners"), node.flag("half_pixel_centers")};
  const Ints from = builder.sizes(node.input(0));
  const Ints to = node.ints_input(1);
  require(from.size() == 4 && to.size() == 2, "cannot resize shape {} to {}", from, to);
  check_limits({DType::Float32, to_shape(to)});
  require(product(to) > 0, "cannot resize to {}", to);
  const bool is_fixed_point =
      kFilter == Filter::Linear && node.is_quantized() && !is_unsigned(node.result_type("", {}));
  const auto centre = is_fixed_point ? fixed_point_centre_of : centre_of;
  std::vector<compose::Samples> axes;
  for (const int64_t axis : {1, 2}) {
    // With half pixels, bicubic is Keys' filter, and leaves out what lies beyond the edge.
    const bool is_keys = kFilter == Filter::Cubic && convention.has_half_pixels;
    compose::Samples& samples =
        axes.emplace_back(compose::Samples{axis, {kFilter, is_keys ? -0.5 : -0.75, 1, is_keys}});
    for (int64_t i = 0; i < to[axis - 1]; ++i)
      samples.centres.push_back(centre(convention, i, from[axis], to[axis - 1]));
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
