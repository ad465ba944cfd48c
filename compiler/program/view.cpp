#include "compiler/program/view.h"

namespace nncc {

Layout Layout::dense(DType dtype, const Shape& sizes) {
  return strided(dtype, sizes, strides_of(sizes));
}

Layout Layout::strided(DType dtype, Shape sizes, Shape strides) {
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) strides[axis] = 0;
  }
  return {dtype, std::move(sizes), std::move(strides)};
}

Formula Layout::span_bytes() const {
  if (count() == 0 || is_dense()) return count() * byte_size(dtype);
  Formula elements = 1;
  for (int64_t axis = 0; axis < rank(); ++axis)
    elements = elements + (sizes[axis] - 1) * strides[axis];
  return elements * byte_size(dtype);
}

Dim Layout::inner_stride() const {
  for (int64_t axis = rank() - 1; axis >= 0; --axis) {
    if (sizes[axis].highest() > 1) return strides[axis];
  }
  return 1;
}

Layout Layout::at(const SymbolValues& values) const {
  return strided(dtype, to_shape(sizes_at(sizes, values)), to_shape(sizes_at(strides, values)));
}

void Layout::collect_symbols(Symbols& symbols) const {
  nncc::collect_symbols(sizes, symbols);
  nncc::collect_symbols(strides, symbols);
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

View View::sliced(const Formulas& starts, const Ints& steps, const Shape& sizes) const {
  Formula offset = byte_offset;
  Shape strides = layout.strides;
  for (int64_t axis = 0; axis < layout.rank(); ++axis) {
    offset = offset + starts[axis] * strides[axis] * byte_size(layout.dtype);
    if (sizes[axis].highest() > 1) strides[axis] = strides[axis] * steps[axis];
  }
  return {buffer, offset, Layout::strided(layout.dtype, sizes, strides)};
}

std::optional<View> View::reshaped(const Shape& sizes) const {
  if (layout.is_dense()) return View{buffer, byte_offset, Layout::dense(layout.dtype, sizes)};
  // From the inside out, each new axis takes its elements from a run of evenly spaced ones.
  Shape strides(sizes.size());
  int64_t old_axis = layout.rank();
  Formula run_length = 1;
  Dim run_stride = 0;
  for (int64_t axis = std::ssize(sizes) - 1; axis >= 0; --axis) {
    while (!divide_exactly(run_length, sizes[axis])) {
      if (old_axis == 0) return std::nullopt;
      if (layout.sizes[--old_axis] == 1) continue;
      if (run_length == 1) run_stride = layout.strides[old_axis];
      if (layout.strides[old_axis] != run_length * run_stride) return std::nullopt;
      run_length = run_length * layout.sizes[old_axis];
    }
    strides[axis] = run_stride;
    run_length = divide_exactly(run_length, sizes[axis]).value();
    run_stride = run_stride * sizes[axis];
  }
  return View{buffer, byte_offset, Layout::strided(layout.dtype, sizes, strides)};
}

}  // namespace nncc
