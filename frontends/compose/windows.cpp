#include "frontends/compose/windows.h"

#include <limits>

namespace nncc::compose {

Formula same_padding(const op::Window& window, int64_t axis, const Dim& size, int64_t kernel) {
  const int64_t stride = window.strides[axis];
  const int64_t span = window.span(axis, kernel);
  const Formula total = max((ceil_div(size, stride) - 1) * stride + span - size, 0);
  return total.is_constant() ? total : min(total, span - 1);
}

Value pad_to_same(Builder& builder, Value x, op::Window& window, const Ints& kernel, Same same,
                  Value fill) {
  if (same == Same::No) return x;
  window.check(builder.type(x), kernel);
  const Shape shape = builder.shape(x);
  Formulas before(shape.size());
  Formulas after(shape.size());
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const Formula total = same_padding(window, axis, shape[axis + 1], kernel[axis]);
    const Formula first = (total + (same == Same::OddFirst ? 1 : 0)) / 2;
    window.pads_before[axis] = total.is_constant() ? first.value() : 0;
    window.pads_after[axis] = total.is_constant() ? (total - first).value() : 0;
    if (total.is_constant()) continue;
    before[axis + 1] = first;
    after[axis + 1] = total - first;
  }
  x = builder.pad_by(x, before, after, op::PadMode::Constant, fill);
  // From this formula it follows that the results are ceil(size / stride).
  Shape padded = builder.shape(x);
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const int64_t stride = window.strides[axis];
    const int64_t span = window.span(axis, kernel[axis]);
    if (padded[axis + 1] != shape[axis + 1] && span >= stride)
      padded[axis + 1] = (ceil_div(shape[axis + 1], stride) - 1) * stride + span;
  }
  return builder.expect(x, padded);
}

Value convolve(Builder& builder, op::Conv conv, Same same, Value x, Value weights) {
  x = pad_to_same(builder, x, conv.window, op::kernel_of(builder.type(weights)), same,
                  builder.scalar(x, 0));
  return builder.add(conv, {x, weights});
}

Value pool(Builder& builder, op::Pool pool, Same same, Value x) {
  const double fill = pool.kind == op::PoolKind::Max ? -std::numeric_limits<double>::infinity() : 0;
  const auto pad = [&](Value image) {
    return pad_to_same(builder, image, pool.window, pool.kernel, same, builder.scalar(x, fill));
  };
  const Value padded = pad(x);
  const Value result = builder.add(pool, {padded});
  if (padded == x || pool.kind != op::PoolKind::Average) return result;
  // The padding was counted, and must not be.
  Shape plane = builder.shape(x);
  plane.front() = plane.back() = 1;
  const Value shares = builder.add(pool, {pad(builder.broadcast(builder.scalar(x, 1), plane))});
  return builder.apply(ScalarOp::Divide, {result, shares});
}

}  // namespace nncc::compose
