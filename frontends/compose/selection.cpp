#include "frontends/compose/selection.h"

#include <limits>

#include "frontends/compose/math.h"
#include "frontends/compose/shapes.h"

namespace nncc::compose {
namespace {

using enum ScalarOp;

/// As int32, after the check that Builder::gather makes for an axis of `size`.
Value checked_indices(Builder& builder, Value indices, int64_t size) {
  return builder.gather(positions(builder, size, 0, 1), indices, 0);
}

int64_t product_of(const Ints& sizes, int64_t first, int64_t end) {
  return product(std::span(sizes).subspan(first, end - first));
}

}  // namespace

Value positions(Builder& builder, int64_t size, int64_t axis, int64_t rank, DType dtype) {
  Ints sizes(rank, 1);
  sizes[axis] = size;
  check_limits({dtype, to_shape(sizes)});
  return builder.constant(Tensor::of_integers(dtype, sizes, iota(0, size)));
}

Value position_of_extreme(Builder& builder, Value x, ScalarOp extreme, int64_t axis,
                          bool takes_last) {
  const int64_t size = builder.sizes(x)[axis];
  require(size > 0, "an empty axis has no extreme");
  const Value is_extreme = builder.apply(
      Or, {builder.apply(Equal, {x, builder.reduce(extreme, x, {axis})}), is_nan(builder, x)});
  const Value all = positions(builder, size, axis, builder.rank(x));
  const Value elsewhere = builder.scalar(all, takes_last ? -1 : static_cast<double>(size));
  return builder.reduce(takes_last ? Max : Min, builder.apply(Select, {is_extreme, all, elsewhere}),
                        {axis});
}

Value positions_of_largest(Builder& builder, Value x, int64_t count) {
  constexpr int64_t kLongestAxis = 8192;
  const int64_t rank = builder.rank(x);
  const int64_t size = builder.sizes(x)[normalize_axis(-1, rank)];
  require(count >= 0 && count <= size, "cannot take the {} largest of {}", count, size);
  if (count == 1) return position_of_extreme(builder, x, Max, rank - 1, false);
  require(size <= kLongestAxis, "it can rank at most {} values, and has {}", kLongestAxis, size);
  if (is_float(builder.dtype(x))) {
    const Value infinity = builder.scalar(x, std::numeric_limits<double>::infinity());
    x = builder.apply(Select, {is_nan(builder, x), infinity, x});
  }
  // An element's place is the number of others that come before it.
  const Value self = insert_axes(builder, x, {-2});
  const Value other = insert_axes(builder, x, {-1});

  const Value own_position = positions(builder, size, rank, rank + 1);
  const Value other_position = positions(builder, size, rank - 1, rank + 1);
  // Two tables of positions are never compared directly, which would fold into a square one.
  const Value rival =
      builder.apply(Select, {builder.apply(Equal, {self, other}), other_position,
                             builder.scalar(own_position, static_cast<double>(size))});
  const Value comes_before = builder.apply(
      Or, {builder.apply(Less, {self, other}), builder.apply(Less, {rival, own_position})});
  const Value place = builder.reduce(Add, builder.cast(comes_before, DType::Int32), {rank - 1});
  const Value is_wanted =
      builder.apply(Equal, {place, positions(builder, count, rank - 1, rank + 1)});
  const Value found = builder.apply(Select, {is_wanted, own_position, builder.scalar(place, 0)});
  return drop_axes(builder, builder.reduce(Max, found, {rank}), {rank});
}

Value gather_batched(Builder& builder, Value data, Value indices, int64_t axis,
                     int64_t batch_axes) {
  if (batch_axes == 0) return builder.gather(data, indices, axis);
  const Ints sizes = builder.sizes(data);
  const Ints index_sizes = builder.sizes(indices);
  require(batch_axes > 0 && batch_axes <= std::min(axis, std::ssize(index_sizes)) &&
              std::equal(sizes.begin(), sizes.begin() + batch_axes, index_sizes.begin()),
          "data of shape {} and indices of shape {} do not share {} batch axes", sizes, index_sizes,
          batch_axes);
  const int64_t batch = product_of(sizes, 0, batch_axes);
  const int64_t outer = product_of(sizes, batch_axes, axis);
  const int64_t inner = product_of(sizes, axis + 1, std::ssize(sizes));
  const int64_t picks = product_of(index_sizes, batch_axes, std::ssize(index_sizes));
  const Value starts =
      builder.apply(Multiply, positions(builder, batch, 0, 2), static_cast<double>(sizes[axis]));
  const Value rows = builder.apply(
      Add,
      {builder.reshape(checked_indices(builder, indices, sizes[axis]), {batch, picks}), starts});
  const Value by_outer =
      builder.transpose(builder.reshape(data, {batch, outer, sizes[axis], inner}), {1, 0, 2, 3});
  const Value picked = builder.add(
      op::Gather{1}, {builder.reshape(by_outer, {outer, batch * sizes[axis], inner}), rows});
  Ints result(sizes.begin(), sizes.begin() + axis);
  result.insert(result.end(), index_sizes.begin() + batch_axes, index_sizes.end());
  result.insert(result.end(), sizes.begin() + axis + 1, sizes.end());
  return builder.reshape(builder.transpose(picked, {1, 0, 2, 3}), to_shape(result));
}

Value gather_points(Builder& builder, Value data, Value indices) {
  Ints sizes = builder.sizes(data);
  const int64_t last = normalize_axis(-1, builder.rank(indices));
  const int64_t depth = builder.sizes(indices)[last];
  require(depth >= 1 && depth <= std::ssize(sizes), "points of {} coordinates do not fit shape {}",
          depth, sizes);
  Value flat = builder.constant(Tensor::scalar(DType::Int32, 0));
  for (int64_t axis = 0; axis < depth; ++axis) {
    const Value coordinate = drop_axes(builder, builder.slice(indices, last, axis, 1), {last});
    flat = builder.apply(Add, {builder.apply(Multiply, flat, static_cast<double>(sizes[axis])),
                               checked_indices(builder, coordinate, sizes[axis])});
  }
  sizes[depth - 1] = product_of(sizes, 0, depth);
  sizes.erase(sizes.begin(), sizes.begin() + depth - 1);
  return builder.add(op::Gather{0}, {builder.reshape(data, to_shape(sizes)), flat});
}

Value scan(Builder& builder, Value x, ScalarOp combine, int64_t axis, bool is_exclusive,
           bool is_reversed) {
  const int64_t size = builder.sizes(x)[axis];
  const auto shifted = [&](Value value, int64_t distance) {
    Ints before(builder.rank(x), 0);
    Ints after = before;
    before[axis] = is_reversed ? -distance : distance;
    after[axis] = -before[axis];
    return builder.pad(value, before, after, op::PadMode::Constant,
                       builder.scalar(x, combine == Add ? 0 : 1));
  };
  if (is_exclusive && size > 0) x = shifted(x, 1);
  // Each step doubles how far back every element has looked.
  for (int64_t distance = 1; distance < size; distance *= 2)
    x = builder.apply(combine, {x, shifted(x, distance)});
  return x;
}

}  // namespace nncc::compose
