#include "frontends/compose/scatter.h"

#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"

namespace nncc::compose {

Value scatter_rows(Builder& builder, Value data, Value rows, Value updates, Update update) {
  const Ints sizes = builder.sizes(data);
  require(!sizes.empty(), "cannot scatter into a scalar");
  Ints wanted = builder.sizes(rows);
  const int64_t count = product(wanted);
  wanted.insert(wanted.end(), sizes.begin() + 1, sizes.end());
  const DType dtype = builder.dtype(data);
  require(builder.type(updates) == TensorType{dtype, to_shape(wanted)},
          "expected updates of {}{}, and got {}", name_of(dtype), wanted,
          to_string(builder.type(updates)));
  if (count == 0) return data;
  const int64_t columns = product(std::span(sizes).subspan(1));
  const bool compares = update == Update::Min || update == Update::Max;
  require(!compares || dtype != DType::UInt64, "a scatter cannot compare uint64");
  const auto matrix = [&](Value x, int64_t height) {
    return builder.reshape(widen_for_irregular(builder, x), {height, columns});
  };
  const Value result =
      builder.add(op::Scatter{update},
                  {matrix(data, sizes[0]), builder.reshape(rows, {count}), matrix(updates, count)});
  return builder.cast(builder.reshape(result, to_shape(sizes)), dtype);
}

Value scatter_points(Builder& builder, Value data, Value indices, Value updates, Update update) {
  const auto [flat, rows] = flatten_points(builder, data, indices);
  return builder.reshape(scatter_rows(builder, flat, rows, updates, update), builder.shape(data));
}

Value scatter_elements(Builder& builder, Value data, Value indices, Value updates, int64_t axis,
                       Update update) {
  const Ints sizes = builder.sizes(data);
  const Value numbers = element_numbers(builder, sizes, indices, axis);
  return builder.reshape(
      scatter_rows(builder, builder.reshape(data, {product(sizes)}), numbers, updates, update),
      to_shape(sizes));
}

Value overwrite_block(Builder& builder, Value data, Value block, Value starts) {
  using enum ScalarOp;
  const Ints sizes = builder.sizes(data);
  const Ints lengths = builder.sizes(block);
  require(builder.sizes(starts) == Ints{std::ssize(sizes)} &&
              std::ranges::equal(lengths, sizes, std::less_equal()),
          "a block of shape {} with starts of shape {} does not fit into shape {}", lengths,
          builder.sizes(starts), sizes);
  if (lengths == sizes) return block;
  // The last axes, which the block fills, move as whole rows.
  int64_t depth = std::ssize(sizes);
  while (lengths[depth - 1] == sizes[depth - 1]) --depth;
  Value rows = builder.constant(Tensor::scalar(DType::Int32, 0));
  for (int64_t axis = 0; axis < depth; ++axis) {
    const Value start = builder.apply(Min, builder.apply(Max, builder.slice(starts, 0, axis, 1), 0),
                                      static_cast<double>(sizes[axis] - lengths[axis]));
    const Value coordinate = builder.apply(
        Add, {builder.cast(start, DType::Int32), positions(builder, lengths[axis], axis, depth)});
    rows = builder.apply(
        Add, {builder.apply(Multiply, rows, static_cast<double>(sizes[axis])), coordinate});
  }
  const Value flat = merge_leading_axes(builder, data, depth);
  return builder.reshape(scatter_rows(builder, flat, rows, block, Update::Replace),
                         to_shape(sizes));
}

}  // namespace nncc::compose
