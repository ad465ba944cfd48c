#include "frontends/compose/math.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/compose/sizes.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

using enum ScalarOp;

template <ScalarOp kCombine>
Value combined(Builder& builder, Value x, const Ints& axes) {
  return builder.reduce(kCombine, x, axes);
}

Value mean(Builder& builder, Value x, const Ints& axes) { return builder.mean(x, axes); }

Value euclidean_norm(Builder& builder, Value x, const Ints& axes) {
  return builder.apply(Sqrt, {builder.reduce(Add, compose::square(builder, x), axes)});
}

template <Value (*kReduce)(Builder&, Value, const Ints&)>
Values reduction(Node& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const Ints axes = reduced_axes(node);
  const Value reduced = kReduce(builder, x, axes);
  return {node.flag("keep_dims") ? reduced : compose::drop_axes(builder, reduced, axes)};
}

Values half_sum_of_squares(Node& node) {
  Builder& builder = node.builder();
  const Value squares = compose::square(builder, node.input(0));
  const Value sum = builder.reduce(Add, squares, iota(0, builder.rank(squares)));
  return {builder.apply(Multiply, builder.reshape(sum, {}), 0.5)};
}

template <ScalarOp kExtreme>
Values position_of(Node& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const int64_t axis = node.axis_input(1, x);
  const Value found = compose::position_of_extreme(builder, x, kExtreme, axis, false);
  return {builder.cast(compose::drop_axes(builder, found, {axis}),
                       node.result_type("output_type", DType::Int64))};
}

Values top_k(Node& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const int64_t last = normalize_axis(-1, builder.rank(x));
  const Dim count =
      node.optional_input(1)
          ? compose::measure_count(builder, node.input(1), builder.shape(x)[last].highest())
          : node.required<int64_t>("k");
  const Value places = compose::positions_of_largest(builder, x, count, node.flag("sorted", true));
  return {compose::gather_batched(builder, x, places, last, last),
          builder.cast(places, node.result_type("index_type", DType::Int32, 1))};
}

template <ScalarOp kCombine>
Values running(Node& node) {
  const Value x = node.input(0);
  return {compose::scan(node.builder(), x, kCombine, node.axis_input(1, x), node.flag("exclusive"),
                        node.flag("reverse"))};
}

constexpr Operator kReductionOperators[] = {
    {"All", "REDUCE_ALL", reduction<combined<Min>>},
    {"Any", "REDUCE_ANY", reduction<combined<Max>>},
    {"ArgMax", "ARG_MAX", position_of<Max>},
    {"ArgMin", "ARG_MIN", position_of<Min>},
    {"Cumprod", "", running<Multiply>},
    {"Cumsum", "CUMSUM", running<Add>},
    {"EuclideanNorm", "", reduction<euclidean_norm>},
    {"L2Loss", "", half_sum_of_squares},
    {"Max", "REDUCE_MAX", reduction<combined<Max>>},
    {"Mean", "MEAN", reduction<mean>},
    {"Min", "REDUCE_MIN", reduction<combined<Min>>},
    {"Prod", "REDUCE_PROD", reduction<combined<Multiply>>},
    {"Sum", "SUM", reduction<combined<Add>>},
    {"TopK TopKV2", "TOPK_V2", top_k},
};

}  // namespace

std::span<const Operator> reduction_operators() { return kReductionOperators; }

Ints reduced_axes(Node& node) {
  std::set<int64_t> distinct;
  for (const int64_t axis : node.ints_input(1))
    distinct.insert(normalize_axis(axis, node.builder().rank(node.input(0))));
  return {distinct.begin(), distinct.end()};
}

}  // namespace nncc::tensorflow
