#include "compiler/ops/window.h"

#include <algorithm>

#include "compiler/ops/checks.h"

namespace nncc::op {

Window Window::plain(int64_t rank) {
  return {Ints(rank, 1), Ints(rank, 1), Ints(rank, 0), Ints(rank, 0)};
}

bool Window::has_padding() const {
  const Ints none(rank(), 0);
  return pads_before != none || pads_after != none;
}

int64_t Window::span(int64_t axis, int64_t size) const {
  return checked_add(checked_multiply(size - 1, dilations[axis]), 1);
}

void Window::check(const TensorType& input, const Ints& kernel) const {
  require(input.rank() >= 3, "expected a batch, channels and a spatial axis, and got rank {}",
          input.rank());
  const auto check_list = [&](std::string_view what, const Ints& values, int64_t least) {
    check_length(what, values, input.rank() - 2);
    for (const int64_t value : values) {
      require(value >= least && value <= kMaxElements, "{} {} are out of range", what, values);
    }
  };
  check_list("kernel sizes", kernel, 1);
  check_list("strides", strides, 1);
  check_list("dilations", dilations, 1);
  check_list("pads", pads_before, -kMaxElements);
  check_list("pads", pads_after, -kMaxElements);
}

Shape Window::slide(const TensorType& input, const Ints& kernel, const Dim& channels) const {
  check(input, kernel);
  Shape shape = {input.shape[0]};
  TensorType padded = input;
  for (int64_t axis = 0; axis < rank(); ++axis) {
    require(pads_before[axis] >= 0 && pads_after[axis] >= 0, "pads cannot be negative");
    Dim& size = padded.shape[axis + 1];
    require(size.is_constant() || size.lowest() > 0,
            "a window cannot slide over {}, which may be 0", size);
    size = size + pads_before[axis] + pads_after[axis];
    require(size.lowest() >= span(axis, kernel[axis]),
            "the kernel spans {} on spatial axis {}, where the padded input has only {}{}",
            span(axis, kernel[axis]), axis, size.lowest(),
            size.is_constant() ? "" : ", the least of " + size.to_string());
    shape.emplace_back((size - span(axis, kernel[axis])) / strides[axis] + 1);
  }
  check_limits(padded);
  shape.push_back(channels);
  return shape;
}

te::Expr Window::load_tap(te::Source source, const te::Expr& channel,
                          const te::Expr& outside) const {
  te::Exprs coordinates = {te::axis(0)};
  for (int64_t axis = 0; axis < rank(); ++axis) {
    const te::Expr tap = te::axis(rank() + 2 + axis);
    coordinates.push_back(te::axis(axis + 1) * strides[axis] + tap * dilations[axis] -
                          pads_before[axis]);
  }
  coordinates.push_back(channel);
  return te::load_or(source, coordinates, outside);
}

}  // namespace nncc::op
