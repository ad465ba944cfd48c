#include "frontends/compose/windows.h"

#include <algorithm>

namespace nncc::compose {

int64_t same_padding(const op::Window& window, int64_t axis, int64_t size, int64_t kernel) {
  const int64_t stride = window.strides[axis];
  return std::max<int64_t>((ceil_div(size, stride) - 1) * stride + window.span(axis, kernel) - size,
                           0);
}

Value resample(Builder& builder, Value x, std::span<const Samples> axes) {
  op::Resize resize;
  Values operands = {x};
  for (const auto& [axis, resampling, centres] : axes) {
    const int64_t size = builder.sizes(x)[axis];
    if (std::ranges::equal(centres, iota(0, size), {}, {},
                           [](int64_t position) { return static_cast<double>(position); }))
      continue;
    require(size > 0, "cannot resize an empty axis");
    const auto tables = op::make_resize_tables(resampling, centres, size, builder.dtype(x));
    resize.axes.push_back(axis);
    operands.insert(operands.end(),
                    {builder.constant(tables.positions), builder.constant(tables.weights)});
  }
  return resize.axes.empty() ? x : builder.add(resize, operands);
}

}  // namespace nncc::compose
