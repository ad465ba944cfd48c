#include "frontends/compose/search.h"

#include <limits>
#include "frontends/compose/scatter.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/compose/sizes.h"
#include "frontends/compose/term.h"

namespace nncc::compose {
namespace {

using enum ScalarOp;

Value pick(Builder& builder, Value x, Value rows) { return builder.add(op::Gather{0}, {x, rows}); }

/// The vector that has `values` at `places`, which are a permutation.
Value put(Builder& builder, Value places, Value values) {
  return scatter_rows(builder, places, places, values, Update::Replace);
}

Value sorting_order(Builder& builder, Value matrix) {
  return builder.add(op::Sort{}, {sort_keys(builder, matrix)});
}

}  // namespace

Value non_zero_positions(Builder& builder, Value x) {
  const Dim size = element_count(builder.shape(x));
  const Value found =
      builder.add(op::NonZero{}, {builder.reshape(builder.cast(x, DType::Bool), {size})});
  return builder.slice(found, 0, 1,
                       measure_count(builder, builder.slice(found, 0, 0, 1), size.highest()));
}

Value non_zero_coordinates(Builder& builder, Value x) {
  const Shape shape = builder.shape(x);
  const auto row = [&](const Shape& sizes) {
    return builder.integers(DType::Int32, {std::ssize(sizes)}, {sizes.begin(), sizes.end()});
  };
  const Value flat = insert_axes(builder, non_zero_positions(builder, x), {1});
  return builder.apply(Remainder,
                       {builder.apply(Divide, {flat, row(strides_of(shape))}), row(shape)});
}

Distinct distinct_rows(Builder& builder, Value x, bool is_sorted) {
  const Shape shape = builder.shape(x);
  const Dim& rows = shape[normalize_axis(0, builder.rank(x))];
  const Value matrix = builder.reshape(x, {rows, element_count(shape, 1, std::ssize(shape))});
  const Value order = sorting_order(builder, matrix);
  const Term place{&builder, positions(builder, rows, 0, 1)};
  const Value earlier = pick(builder, order, (place - 1).value);
  const Value is_same = builder.reduce(
      Min, builder.apply(Equal, {pick(builder, matrix, order), pick(builder, matrix, earlier)}),
      {1});
  const Value is_new = builder.apply(
      Or, {builder.apply(Not, {drop_axes(builder, is_same, {1})}), place.equals(0).value});

  const Value starts = non_zero_positions(builder, is_new);
  const Value ends = builder.pad(starts, {-1}, {1}, op::PadMode::Constant, place.of(rows).value);
  const Value groups = builder.apply(
      Subtract, scan(builder, builder.cast(is_new, DType::Int32), Add, 0, false, false), 1);
  Distinct distinct{.firsts = pick(builder, order, starts),
                    .counts = builder.apply(Subtract, {ends, starts}),
                    .inverse = put(builder, order, groups)};
  if (!is_sorted) {
    const Value by_first = sorting_order(builder, insert_axes(builder, distinct.firsts, {1}));
    const Value ranks = put(builder, by_first, positions(builder, builder.shape(starts)[0], 0, 1));
    distinct = {.firsts = pick(builder, distinct.firsts, by_first),
                .counts = pick(builder, distinct.counts, by_first),
                .inverse = pick(builder, ranks, distinct.inverse)};
  }
  distinct.values = pick(builder, x, distinct.firsts);
  return distinct;
}

Value suppress(Builder& builder, const Suppression& suppression) {
  const auto single = [&](Value x) { return builder.cast(x, DType::Float32); };
  const Shape scores = builder.shape(suppression.scores);
  require(scores.size() == 3 && builder.rank(suppression.boxes) == 3,
          "scores of shape {} do not fit boxes of shape {}", scores,
          builder.shape(suppression.boxes));
  const Value boxes = builder.expect(single(suppression.boxes), {scores[0], scores[2], 4});
  const Values corners = split(builder, boxes, 2, {2, 2});
  const Values thresholds = {builder.reshape(single(suppression.least_score), {1}),
                             builder.reshape(single(suppression.most_overlap), {1})};
  return builder.add(op::Suppress{suppression.count},
                     {single(suppression.scores),
                      builder.concat({builder.apply(Min, corners), builder.apply(Max, corners)}, 2),
                      builder.concat(thresholds, 0)});
}

Value just_below(Builder& builder, Value x) {
  const Term value = Term{&builder, x}.cast(DType::Float32);
  // This is more than half of the distance to the next, and no more than all of it.
  const Term step = value.apply(Abs) * (0x1p-24 + 0x1p-47);
  return (value - step.apply(Max, value.of(std::numeric_limits<float>::min()))).value;
}

}  // namespace nncc::compose
