#include "compiler/program/view.h"

namespace nncc {

Layout Layout::dense(DType dtype, const Ints& sizes) {
  return strided(dtype, sizes, dense_strides(sizes));
}

Layout Layout::strided(DType dtype, Ints sizes, Ints strides) {
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) strides[axis] = 0;
  }
  return {dtype, std::move(sizes), std::move(strides)};
}

int64_t Layout::span_bytes() const {
  int64_t elements = 1;
  for (int64_t axis = 0; axis < rank(); ++axis) elements += (sizes[axis] - 1) * strides[axis];
  return count() == 0 ? 0 : elements * byte_size(dtype);
}

int64_t Layout::inner_stride() const {
  for (int64_t axis = rank() - 1; axis >= 0; --axis) {
    if (sizes[axis] > 1) return strides[axis];
  }
  return 1;
}

std::string to_string(const Layout& layout) {
  const std::string type = to_string(layout.type());
  return layout.is_dense() ? type : fmt::format("{} strides {}", type, layout.strides);
}

View View::transposed(const Ints& order) const {
  return {buffer,
          byte_offset,
          {layout.dtype, permuted(layout.sizes, order), permuted(layout.strides, order)}};
}

View View::sliced(const Ints& starts, const Ints& steps, const Ints& sizes) const {
  int64_t offset = byte_offset;
  Ints strides = layout.strides;
  for (int64_t axis = 0; axis < layout.rank(); ++axis) {
    offset += starts[axis] * strides[axis] * byte_size(layout.dtype);
    if (sizes[axis] > 1) strides[axis] *= steps[axis];
  }
  return {buffer, offset, Layout::strided(layout.dtype, sizes, strides)};
}

View View::broadcast(const Ints& sizes) const {
  return {buffer, byte_offset, {layout.dtype, sizes, layout.strides}};
}

std::optional<View> View::reshaped(const Ints& sizes) const {
  // From the inside out, each new axis takes its elements from a run of evenly spaced ones.
  Ints strides(sizes.size());
  int64_t old_axis = layout.rank();
  int64_t run_length = 1;
  int64_t run_stride = 0;
  for (int64_t axis = std::ssize(sizes) - 1; axis >= 0; --axis) {
    while (run_length % sizes[axis] != 0) {
      if (layout.sizes[--old_axis] == 1) continue;
      if (run_length == 1) run_stride = layout.strides[old_axis];
      if (layout.strides[old_axis] != run_length * run_stride) return std::nullopt;
      run_length *= layout.sizes[old_axis];
    }
    strides[axis] = run_stride;
    run_length /= sizes[axis];
    run_stride *= sizes[axis];
  }
  return View{buffer, byte_offset, Layout::strided(layout.dtype, sizes, strides)};
}

}  // namespace nncc
