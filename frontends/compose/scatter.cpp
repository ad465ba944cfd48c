#include "frontends/compose/scatter.h"

#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"

namespace nncc::compose {
namespace {

/// If `indices` only repeat one number for each whole row of a tensor of `shape`: those numbers.
std::optional<Value> repeated_rows(Builder& builder, Value indices, const Shape& shape) {
  const Node node = builder.node(indices);
  const Shape& sizes = node.type.shape;
  if (node.as<op::Broadcast>() == nullptr || sizes.size() != shape.size() ||
      !std::equal(sizes.begin() + 1, sizes.end(), shape.begin() + 1))
    return std::nullopt;
  const Shape own = builder.shape(node.inputs[0]);
  if (own[0] != sizes[0] || element_count(own, 1, std::ssize(own)) != 1) return std::nullopt;
  return builder.reshape(node.inputs[0], {sizes[0]});
}

}  // namespace

Value scatter_rows(Builder& builder, Value data, Value rows, Value updates, Update update) {
  const Shape sizes = builder.shape(data);
  require(!sizes.empty(), "cannot scatter into a scalar");
  Shape wanted = builder.shape(rows);
  const Dim count = element_count(wanted);
  wanted.insert(wanted.end(), sizes.begin() + 1, sizes.end());
  const DType dtype = builder.dtype(data);
  require(builder.dtype(updates) == dtype &&
              std::ranges::equal(builder.shape(updates), wanted, may_equal),
          "expected updates of {}{}, and got {}", name_of(dtype), wanted,
          to_string(builder.type(updates)));
  if (count == 0) return data;
  updates = builder.expect(updates, wanted);
  const Dim columns = element_count(sizes, 1, std::ssize(sizes));
  const bool compares = update == Update::Min || update == Update::Max;
  require(!compares || dtype != DType::UInt64, "a scatter cannot compare uint64");
  const auto matrix = [&](Value x, const Dim& height) {
    return builder.reshape(widen_for_irregular(builder, x), {height, columns});
  };
  const Value result =
      builder.add(op::Scatter{update},
                  {matrix(data, sizes[0]), builder.reshape(rows, {count}), matrix(updates, count)});
  return builder.cast(builder.reshape(result, sizes), dtype);
}

Value with_row(Builder& builder, Value data, Value index, Value row) {
  using enum ScalarOp;
  const Dim size = builder.shape(data).at(normalize_axis(0, builder.rank(data)));
  index = builder.reshape(index, {});
  builder.check_indices(builder.apply(And, {builder.apply(Less, {builder.scalar(index, -1), index}),
                                            builder.apply(Less, index, size)}),
                        size);
  return scatter_rows(builder, data, builder.cast(index, DType::Int32), row, Update::Replace);
}

Value scatter_points(Builder& builder, Value data, Value indices, Value updates, Update update) {
  const auto [flat, rows] = flatten_points(builder, data, indices);
  return builder.reshape(scatter_rows(builder, flat, rows, updates, update), builder.shape(data));
}

Value scatter_elements(Builder& builder, Value data, Value indices, Value updates, int64_t axis,
                       Update update) {
  const Shape shape = builder.shape(data);
  if (const std::optional<Value> rows =
          axis == 0 ? repeated_rows(builder, indices, shape) : std::nullopt)
    return scatter_rows(builder, data, checked_indices(builder, *rows, shape[0]), updates, update);
  const Value numbers = element_numbers(builder, shape, indices, axis);
  const Value flat = builder.reshape(data, {element_count(shape)});
  return builder.reshape(scatter_rows(builder, flat, numbers, updates, update), shape);
}

Value overwrite_block(Builder& builder, Value data, Value block, Value starts) {
  using enum ScalarOp;
  const Shape sizes = builder.shape(data);
  const Shape lengths = builder.shape(block);
  require(builder.shape(starts) == Shape{std::ssize(sizes)} && lengths.size() == sizes.size(),
          "a block of shape {} with starts of shape {} does not fit into shape {}", lengths,
          builder.shape(starts), sizes);
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    builder.check(less(lengths[axis], sizes[axis] + 1),
                  "a block does not fit into its tensor" + builder.in_source());
  if (lengths == sizes) return block;
  // The last axes, which the block fills, move as whole rows.
  int64_t depth = std::ssize(sizes);
  while (lengths[depth - 1] == sizes[depth - 1]) --depth;
  Value rows = builder.constant(Tensor::scalar(DType::Int32, 0));
  for (int64_t axis = 0; axis < depth; ++axis) {
    const Value start = builder.apply(Min, builder.apply(Max, builder.slice(starts, 0, axis, 1), 0),
                                      sizes[axis] - lengths[axis]);
    const Value coordinate = builder.apply(
        Add, {builder.cast(start, DType::Int32), positions(builder, lengths[axis], axis, depth)});
    rows = builder.apply(Add, {builder.apply(Multiply, rows, sizes[axis]), coordinate});
  }
  const Value flat = merge_leading_axes(builder, data, depth);
  return builder.reshape(scatter_rows(builder, flat, rows, block, Update::Replace), sizes);
}

}  // namespace nncc::compose
