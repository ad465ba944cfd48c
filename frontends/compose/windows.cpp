#include "frontends/compose/windows.h"
#include "frontends/compose/math.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/compose/term.h"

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

WindowTaps WindowTaps::of(const op::Window& window, const Ints& kernel, Same same,
                          const TensorType& input) {
  window.check(input, kernel);
  WindowTaps taps{window, kernel, {input.shape.begin() + 1, input.shape.end() - 1}};
  if (same == Same::No) {
    const Shape slid = window.slide(input, kernel, 1);
    taps.places.assign(slid.begin() + 1, slid.end() - 1);
    taps.pads_before.assign(window.pads_before.begin(), window.pads_before.end());
    return taps;
  }
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    taps.places.emplace_back(ceil_div(taps.image[axis], window.strides[axis]));
    taps.pads_before.push_back((same_padding(window, axis, taps.image[axis], kernel[axis]) +
                                (same == Same::OddFirst ? 1 : 0)) /
                               2);
  }
  return taps;
}

Value WindowTaps::coordinates(Builder& builder, int64_t axis) const {
  const auto along = [&](const Shape& sizes, int64_t step) {
    const Value own = builder.apply(
        ScalarOp::Multiply, positions(builder, sizes[axis], axis, window.rank()), Formula(step));
    return Term{&builder, builder.reshape(builder.broadcast(own, sizes), {element_count(sizes)})};
  };
  const Term taps{&builder,
                  insert_axes(builder, along(to_shape(kernel), window.dilations[axis]).value, {1})};
  return (taps - taps.of(pads_before[axis]) + along(places, window.strides[axis])).value;
}

Value WindowTaps::pixels(Builder& builder) const {
  Term number{&builder, builder.constant(Tensor::scalar(DType::Int32, 0))};
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const Term own{&builder, coordinates(builder, axis)};
    const Term is_inside = own.of(-1)
                               .below(own.apply(ScalarOp::Min, number))
                               .apply(ScalarOp::And, own.below(own.of(image[axis])));
    number = is_inside.picks(number * own.of(image[axis]) + own, own.of(-1));
  }
  return number.value;
}

Value patches(Builder& builder, const WindowTaps& taps, Value x, Value fill) {
  const Shape shape = builder.shape(x);
  const Value pixels =
      builder.pad(builder.reshape(x, {shape[0], element_count(taps.image), shape.back()}),
                  {0, 1, 0}, {0, 0, 0}, op::PadMode::Constant, fill);
  return builder.add(
      op::Gather{1},
      {pixels, builder.apply(ScalarOp::Add, builder.transpose(taps.pixels(builder), {1, 0}), 1)});
}

Value pixels_of_maxima(Builder& builder, const WindowTaps& taps, Value x, Value maxima) {
  using enum ScalarOp;
  const Shape shape = builder.shape(x);
  const Term pixels{&builder, insert_axes(builder, taps.pixels(builder), {-1})};
  const Term values{
      &builder,
      builder.add(op::Gather{1},
                  {builder.reshape(x, {shape[0], element_count(taps.image), shape.back()}),
                   taps.pixels(builder)})};
  const Term largest{
      &builder, builder.reshape(maxima, {shape[0], 1, element_count(taps.places), shape.back()})};
  const Term is_largest = values.equals(largest).apply(Or, values.equals(values).apply(Not));
  const Term found =
      is_largest.apply(And, pixels.of(-1).below(pixels)).picks(pixels, pixels.of(INT32_MAX));
  return builder.reshape(builder.reduce(Min, found.value, {1}), builder.shape(maxima));
}

}  // namespace nncc::compose
