#include "frontends/compose/attention.h"
#include "frontends/compose/math.h"
#include "frontends/compose/scatter.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/compose/sizes.h"
#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;
using compose::Update;

Value as_indices(OnnxNode& node, size_t index) {
  Builder& builder = node.builder();
  const Value given = node.input(index);
  require(is_integer(builder.dtype(given)), "its indices are {}", name_of(builder.dtype(given)));
  return builder.dtype(given) == DType::Int32 ? given : builder.cast(given, DType::Int64);
}

Values gather(OnnxNode& node) {
  const Value data = node.input(0);
  return {node.builder().gather(data, as_indices(node, 1), node.axis(data, 0))};
}

Values gather_elements(OnnxNode& node) {
  const Value data = node.input(0);
  return {compose::gather_elements(node.builder(), data, as_indices(node, 1), node.axis(data, 0))};
}

Values gather_points(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value indices = as_indices(node, 1);
  const int64_t rank = builder.rank(indices);
  const int64_t batch_axes = node.integer("batch_dims", 0);
  require(batch_axes >= 0 && batch_axes < rank, "batch_dims is {}, and the indices have rank {}",
          batch_axes, rank);
  Shape column = builder.shape(indices);
  column.back() = 1;
  Values coordinates;
  for (int64_t axis = 0; axis < batch_axes; ++axis) {
    coordinates.push_back(builder.broadcast(
        compose::positions(builder, column[axis], axis, rank, builder.dtype(indices)), column));
  }
  coordinates.push_back(indices);
  return {compose::gather_points(builder, node.input(0), builder.concat(coordinates, rank - 1))};
}

/// `scatter(data, updates, update)` applies the node's indices.
Value scatter_with_reduction(OnnxNode& node,
                             const std::function<Value(Value, Value, Update)>& scatter) {
  static const std::map<std::string, Update> kUpdates = {{"none", Update::Replace},
                                                         {"add", Update::Add},
                                                         {"mul", Update::Multiply},
                                                         {"min", Update::Min},
                                                         {"max", Update::Max}};
  Builder& builder = node.builder();
  const Value data = node.input(0);
  const Value updates = node.input(2);
  const std::string reduction =
      node.word("reduction", {"none", "add", "mul", "min", "max", "mean"});
  if (reduction != "mean") return scatter(data, updates, kUpdates.at(reduction));
  const DType dtype = builder.dtype(data);
  const DType wide = is_float(dtype) || dtype == DType::UInt64 ? dtype : DType::Int64;
  const auto ones_like = [&](Value x) {
    return builder.broadcast(builder.constant(Tensor::scalar(wide, 1)), builder.shape(x));
  };
  const Value sums = scatter(builder.cast(data, wide), builder.cast(updates, wide), Update::Add);
  const Value counts = scatter(ones_like(data), ones_like(updates), Update::Add);
  return is_float(dtype) ? builder.apply(Divide, {sums, counts})
                         : builder.cast(compose::floor_divide(builder, sums, counts), dtype);
}

Values scatter_elements(OnnxNode& node) {
  return {scatter_with_reduction(node, [&](Value data, Value updates, Update update) {
    return compose::scatter_elements(node.builder(), data, as_indices(node, 1), updates,
                                     node.axis(data, 0), update);
  })};
}

Values scatter_points(OnnxNode& node) {
  return {scatter_with_reduction(node, [&](Value data, Value updates, Update update) {
    return compose::scatter_points(node.builder(), data, as_indices(node, 1), updates, update);
  })};
}

Values update_cache(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value cache = node.input(0);
  const Value update = node.input(1);
  const int64_t axis = node.axis(cache, -2);
  const Shape sizes = builder.shape(cache);
  require(axis > 0 && builder.rank(update) == std::ssize(sizes),
          "the update does not fit the cache");
  const Dim tokens = builder.shape(update)[axis];
  Value places = compose::positions(builder, tokens, axis, axis + 1, DType::Int64);
  if (node.optional_input(2)) {
    const Value starts =
        compose::insert_axes(builder, builder.cast(node.input(2), DType::Int64), iota(1, axis + 1));
    places = builder.apply(Add, {places, starts});
  }
  if (node.word("mode", {"linear", "circular"}) == "circular")
    places = builder.apply(Remainder, places, sizes[axis]);
  const Shape leading(sizes.begin(), sizes.begin() + axis + 1);
  Shape written = leading;
  written.back() = tokens;
  const Value rows =
      compose::element_numbers(builder, leading, builder.broadcast(places, written), axis);
  return {builder.reshape(
      compose::scatter_rows(builder, compose::merge_leading_axes(builder, cache, axis + 1), rows,
                            update, Update::Replace),
      sizes)};
}

Values top_k(OnnxNode& node) {
  Builder& builder = node.builder();
  const int64_t axis = node.axis(node.input(0), -1);
  const int64_t last = builder.rank(node.input(0)) - 1;
  const Value x = compose::move_axis(builder, node.input(0), axis, last);
  const Dim count = node.opset() < 10 ? node.required<int64_t>("k")
                                      : compose::measure_count(builder, node.input(1),
                                                               builder.shape(x)[last].highest());
  // Sorted is one of the orders that are allowed without it.
  node.ignore("sorted");
  Value keys = x;
  if (!node.flag("largest", true)) {
    keys = builder.apply(Negate, {x});
    if (!is_float(builder.dtype(x))) keys = builder.apply(Subtract, keys, 1);
  }
  const Value places = compose::positions_of_largest(builder, keys, count, true);
  return {compose::move_axis(builder, compose::gather_batched(builder, x, places, last, last), last,
                             axis),
          compose::move_axis(builder, builder.cast(places, DType::Int64), last, axis)};
}

Values one_hot(OnnxNode& node) {
  Builder& builder = node.builder();
  const int64_t rank = builder.rank(node.input(0)) + 1;
  const int64_t axis = normalize_axis(node.integer("axis", -1), rank);
  const Dim depth = node.size_input(1);
  const Value given =
      builder.cast(compose::insert_axes(builder, node.input(0), {axis}), DType::Int64);
  const Value index = builder.apply(
      Select, {builder.apply(Less, given, 0), builder.apply(Add, given, depth), given});
  const Value values = builder.reshape(node.input(2), {2});
  return {builder.apply(
      Select,
      {builder.apply(Equal, {index, compose::positions(builder, depth, axis, rank, DType::Int64)}),
       builder.slice(values, 0, 1, 1), builder.slice(values, 0, 0, 1)})};
}

/// For each element of a matrix, which diagonal it is on.
Value diagonals_of(Builder& builder, Value x) {
  const Shape sizes = builder.shape(x);
  require(sizes.size() >= 2, "expected matrices, and got shape {}", sizes);
  return builder.cast(compose::key_distances(builder, sizes.end()[-2], sizes.back()), DType::Int64);
}

Values triangle(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const Value diagonals = diagonals_of(builder, x);
  const Value edge =
      builder.reshape(node.optional_input(1).value_or(builder.scalar(diagonals, 0)), {});
  const Value is_kept = builder.apply(
      LessEqual, node.flag("upper", true) ? Values{edge, diagonals} : Values{diagonals, edge});
  return {builder.apply(Select, {is_kept, x, builder.scalar(x, 0)})};
}

Values eye_like(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const Value is_one =
      builder.apply(Equal, diagonals_of(builder, x), static_cast<double>(node.integer("k", 0)));
  return {builder.cast(is_one, node.dtype("dtype", builder.dtype(x)))};
}

Values reverse_sequences(OnnxNode& node) {
  const Value x = node.input(0);
  return {compose::reverse_sequences(node.builder(), x, node.input(1),
                                     node.axis(x, 1, "batch_axis"), node.axis(x, 0, "time_axis"))};
}

constexpr Operator kIndexingOperators[] = {
    {"EyeLike", eye_like, kOwnTypes},
    {"Gather", gather},
    {"GatherElements", gather_elements},
    {"GatherND", gather_points},
    {"OneHot", one_hot, 2},
    {"ReverseSequence", reverse_sequences},
    {"Scatter", scatter_elements},
    {"ScatterElements", scatter_elements},
    {"ScatterND", scatter_points},
    {"TensorScatter", update_cache},
    {"TopK", top_k},
    {"Trilu", triangle},
};

}  // namespace

std::span<const Operator> indexing_operators() { return kIndexingOperators; }

}  // namespace nncc::onnx_import
