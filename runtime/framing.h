#pragma once

#include <stdint.h>  // NOLINT(modernize-deprecated-headers): this is freestanding.

/// Where a camera's frame lies in a model's picture. The compiler evaluates this on formulas, and
/// the runtime on numbers, so that pixels and coordinates go the same way.
namespace nncc::runtime {

enum class Fit : uint8_t { Stretch, Crop, Letterbox };

/// Products of two sides must fit into 32 bits, with some to spare.
constexpr int32_t kLongestFrameSide = 16384;

template <typename Number>
struct Extents {
  Number width;
  Number height;
};

/// After so many quarter turns.
template <typename Number>
Extents<Number> turned(const Extents<Number>& extents, int64_t turns) {
  return turns % 2 == 1 ? Extents<Number>{extents.height, extents.width} : extents;
}

/// Along one axis of the model's picture: some of the turned frame is resized to some of that axis.
template <typename Number>
struct AxisPlacement {
  Number frame_extent;
  Number frame_start;
  Number frame_size;
  Number model_start;
  Number model_size;
  /// Whether the axis of the turned frame runs against the frame's own.
  bool is_reversed;
};

template <typename Number>
struct Placement {
  AxisPlacement<Number> x;
  AxisPlacement<Number> y;
  /// Whether the model's x is the frame's y.
  bool is_transposed;
};

namespace framing {

inline int32_t min(int32_t a, int32_t b) { return a < b ? a : b; }
inline int32_t max(int32_t a, int32_t b) { return a < b ? b : a; }

/// From 1 to `most`. A tie goes to the even size, as in the Python that prepares training data.
template <typename Number>
Number rounded_size(const Number& dividend, const Number& divisor, const Number& most) {
  const Number odd = min(dividend / divisor, most) % 2;
  return max(min((dividend * 2 + divisor - 1 + odd) / (divisor * 2), most), Number(1));
}

template <typename Number>
AxisPlacement<Number> place_axis(Fit fit, const Number& frame, const Number& other_frame,
                                 const Number& model, const Number& other_model, bool is_reversed) {
  const Number taken =
      fit == Fit::Crop ? rounded_size<Number>(other_frame * model, other_model, frame) : frame;
  const Number covered =
      fit == Fit::Letterbox ? rounded_size<Number>(frame * other_model, other_frame, model) : model;
  return {frame, (frame - taken) / 2, taken, (model - covered) / 2, covered, is_reversed};
}

}  // namespace framing

/// The frame is first turned clockwise by `turns` quarters, from 0 to 3.
template <typename Number>
Placement<Number> place_frame(Fit fit, int32_t turns, const Extents<Number>& frame,
                              const Extents<Number>& model) {
  const auto [width, height] = turned(frame, turns);
  return {
      framing::place_axis(fit, width, height, model.width, model.height, turns == 1 || turns == 2),
      framing::place_axis(fit, height, width, model.height, model.width, turns >= 2),
      turns % 2 == 1};
}

/// Coordinates count from the corner of the first pixel, so its centre is at 0.5.
inline float to_frame(const AxisPlacement<int32_t>& axis, float position) {
  const float place = (position - static_cast<float>(axis.model_start)) *
                          static_cast<float>(axis.frame_size) /
                          static_cast<float>(axis.model_size) +
                      static_cast<float>(axis.frame_start);
  return axis.is_reversed ? static_cast<float>(axis.frame_extent) - place : place;
}

inline void point_to_frame(const Placement<int32_t>& placement, float* point) {
  const float x = to_frame(placement.x, point[0]);
  const float y = to_frame(placement.y, point[1]);
  point[0] = placement.is_transposed ? y : x;
  point[1] = placement.is_transposed ? x : y;
}

/// Left, top, right and bottom stay in that order, and are cut off at the edges of the frame.
inline void box_to_frame(const Placement<int32_t>& placement, float* box) {
  point_to_frame(placement, box);
  point_to_frame(placement, box + 2);
  for (int32_t axis = 0; axis < 2; ++axis) {
    const bool is_x = (axis == 0) != placement.is_transposed;
    const auto extent = static_cast<float>((is_x ? placement.x : placement.y).frame_extent);
    const auto within = [&](float value) {
      return value < 0 ? 0 : value > extent ? extent : value;
    };
    const float first = within(box[axis]);
    const float second = within(box[axis + 2]);
    box[axis] = first < second ? first : second;
    box[axis + 2] = first < second ? second : first;
  }
}

}  // namespace nncc::runtime
