#include "frontends/compose/resampling.h"

#include <cmath>
#include <numbers>
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"

namespace nncc::compose {
namespace {

using enum ScalarOp;

/// Before it is stretched.
double radius_of(Filter filter) {
  constexpr std::array kRadii = {0.0, 1.0, 2.0, 1.0, 3.0, 5.0, 1.0, 1.0, 1.5, 2.0};
  return kRadii.at(static_cast<size_t>(filter));
}

/// `x` is a distance within the radius.
Term shape_of(const Resampling& resampling, const Term& x) {
  const double radius = radius_of(resampling.filter);
  const double a = resampling.cubic_coefficient;
  switch (resampling.filter) {
    case Filter::Linear:
      return x.of(1) - x;
    case Filter::Cubic:
      return x.of(1).below(x).picks((((x - 5) * x + 8) * x - 4) * a,
                                    (x * (a + 2) - (a + 3)) * x * x + 1);
    case Filter::Mitchell:
      return x.below(1).picks((x * (7.0 / 6) - 2) * x * x + 8.0 / 9,
                              ((x * (-7.0 / 18) + 2) * x - 10.0 / 3) * x + 16.0 / 9);
    case Filter::Box:
      return x.equals(0.5).picks(x, x.below(0.5).cast(x.dtype()));
    case Filter::Gaussian:
      return (x * x * -2).apply(Exp);
    default: {
      const Term angle = x * std::numbers::pi;
      return x.below(1e-3).picks(
          x.of(1), angle.apply(Sin) * (angle / radius).apply(Sin) * radius / (angle * angle));
    }
  }
}

Term filter_weight(const Samples& samples, const Term& offset) {
  const Resampling& resampling = samples.resampling;
  const Term stretch =
      samples.stretch ? samples.stretch->cast(offset.dtype()) : offset.of(resampling.stretch);
  if (resampling.filter == Filter::Area)
    return ((offset + 0.5).apply(Min, stretch / 2) - (offset - 0.5).apply(Max, -stretch / 2))
        .apply(Max, offset.of(0));
  const Term x = offset.apply(Abs) / stretch;
  return x.below(radius_of(resampling.filter)).picks(shape_of(resampling, x), x.of(0));
}

/// The two operands of op::Resize for one axis.
Values make_tables(Builder& builder, const Samples& samples, const Dim& size, DType dtype) {
  const Resampling& resampling = samples.resampling;
  const double radius = radius_of(resampling.filter) * resampling.stretch;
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

  Term weight = filter_weight(samples, position - centre);
  if (resampling.exclude_outside) weight = inside.equals(position).picks(weight, tap.of(0));
  const Term total{&builder, builder.reduce(Add, weight.value, {1})};
  return {places, total.equals(0).picks(total, weight / total).cast(dtype).value};
}

bool changes_nothing(Builder& builder, const Samples& samples, const Dim& size) {
  const std::optional<Tensor> centres = builder.constant_value(samples.centres.value);
  return samples.resampling.filter <= Filter::Area && samples.resampling.stretch == 1 && centres &&
         size == centres->count() &&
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
