#include "frontends/compose/resampling.h"

#include <cmath>
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"

namespace nncc::compose {
namespace {

using enum ScalarOp;

Term filter_weight(const Resampling& resampling, const Term& offset) {
  const Term x = offset.apply(Abs) / resampling.stretch;
  if (resampling.filter != Filter::Cubic) return (x.of(1) - x).apply(Max, x.of(0));
  // Keys' cubic convolution kernel.
  const double a = resampling.cubic_coefficient;
  const Term near = (x * (a + 2) - (a + 3)) * x * x + 1;
  const Term far = (((x - 5) * x + 8) * x - 4) * a;
  return x.of(1).below(x).picks(x.below(2).picks(far, x.of(0)), near);
}

/// The two operands of op::Resize for one axis.
Values make_tables(Builder& builder, const Samples& samples, const Dim& size, DType dtype) {
  const Resampling& resampling = samples.resampling;
  const double radius = (resampling.filter == Filter::Cubic ? 2 : 1) * resampling.stretch;
  const int64_t taps = resampling.filter == Filter::Nearest
                           ? 1
                           : 2 * saturate_to_integer(std::ceil(radius), DType::Int32);
  const Term centre{&builder,
                    insert_axes(builder, samples.centres.cast(DType::Float64).value, {1})};
  const Term tap{&builder, positions(builder, taps, 1, 2, DType::Float64)};
  const Term position = centre.apply(Floor) + (tap - tap.of(Formula((taps - 1) / 2)));
  const Term inside = position.apply(Max, tap.of(0)).apply(Min, tap.of(size - 1));
  const Value places = inside.cast(DType::Int32).value;
  if (taps == 1) return {places, places};

  Term weight = filter_weight(resampling, position - centre);
  if (resampling.exclude_outside) weight = inside.equals(position).picks(weight, tap.of(0));
  const Term total{&builder, builder.reduce(Add, weight.value, {1})};
  return {places, total.equals(0).picks(total, weight / total).cast(dtype).value};
}

bool changes_nothing(Builder& builder, const Samples& samples, const Dim& size) {
  const std::optional<Tensor> centres = builder.constant_value(samples.centres.value);
  return centres && size == centres->count() &&
         std::ranges::equal(centres->reals(), iota(0, centres->count()), {}, {},
                            [](int64_t position) { return static_cast<double>(position); });
}

}  // namespace

Value resample(Builder& builder, Value x, std::span<const Samples> axes) {
  op::Resize resize;
  Values operands = {x};
  for (const Samples& samples : axes) {
    if (changes_nothing(builder, samples, builder.shape(x)[samples.axis])) continue;
    operands[0] = builder.expect_at_least(operands[0], samples.axis, 1);
    const Dim size = builder.shape(operands[0])[samples.axis];
    require(size.lowest() > 0, "cannot resize an empty axis");
    resize.axes.push_back(samples.axis);
    std::ranges::copy(make_tables(builder, samples, size, builder.dtype(x)),
                      std::back_inserter(operands));
  }
  return resize.axes.empty() ? x : builder.add(resize, operands);
}

}  // namespace nncc::compose
