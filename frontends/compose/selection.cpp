#include "frontends/compose/selection.h"

#include <limits>

#include "frontends/compose/math.h"
#include "frontends/compose/shapes.h"

namespace nncc::compose {
namespace {

using enum ScalarOp;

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

Value checked_indices(Builder& builder, Value indices, int64_t size) {
  return builder.gather(positions(builder, size, 0, 1), indices, 0);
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

Value widen_for_irregular(Builder& builder, Value x) {
  const DType dtype = builder.dtype(x);
  if (dtype == DType::UInt32 || dtype == DType::UInt64) return builder.cast(x, DType::Int64);
  if (byte_size(dtype) >= 4) return x;
  return builder.cast(x, is_float(dtype) ? DType::Float32 : DType::Int32);
}

Value positions_of_largest(Builder& builder, Value x, int64_t count, bool is_sorted) {
  Ints sizes = builder.sizes(x);
  const int64_t last = normalize_axis(-1, builder.rank(x));
  Value keys = widen_for_irregular(builder, x);
  if (builder.dtype(x) == DType::UInt64)
    keys = builder.apply(Xor, keys, static_cast<double>(std::numeric_limits<int64_t>::min()));
  const Value found =
      builder.add(op::TopK{count, is_sorted},
                  {builder.reshape(keys, {product_of(sizes, 0, last), sizes[last]})});
  sizes[last] = count;
  return builder.reshape(found, to_shape(sizes));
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

Value element_numbers(Builder& builder, const Ints& sizes, Value indices, int64_t axis) {
  const Ints extents = builder.sizes(indices);
  require(extents.size() == sizes.size(), "indices of shape {} do not fit shape {}", extents,
          sizes);
  const Ints strides = dense_strides(sizes);
  Value numbers = builder.apply(Multiply, checked_indices(builder, indices, sizes[axis]),
                                static_cast<double>(strides[axis]));
  for (int64_t other = 0; other < std::ssize(sizes); ++other) {
    if (other == axis) continue;
    require(extents[other] <= sizes[other], "indices of shape {} do not fit shape {}", extents,
            sizes);
    numbers = builder.apply(
        Add, {numbers,
              builder.apply(Multiply, positions(builder, extents[other], other, std::ssize(sizes)),
                            static_cast<double>(strides[other]))});
  }
  return numbers;
}

Value gather_elements(Builder& builder, Value data, Value indices, int64_t axis) {
  const Ints sizes = builder.sizes(data);
  const Value numbers = element_numbers(builder, sizes, indices, axis);
  return builder.add(op::Gather{0}, {builder.reshape(data, {product(sizes)}), numbers});
}

FlatPoints flatten_points(Builder& builder, Value data, Value indices) {
  const Ints sizes = builder.sizes(data);
  const int64_t last = normalize_axis(-1, builder.rank(indices));
  const int64_t depth = builder.sizes(indices)[last];
  require(depth >= 1 && depth <= std::ssize(sizes), "points of {} coordinates do not fit shape {}",
          depth, sizes);
  Value rows = builder.constant(Tensor::scalar(DType::Int32, 0));
  for (int64_t axis = 0; axis < depth; ++axis) {
    const Value coordinate = drop_axes(builder, builder.slice(indices, last, axis, 1), {last});
    rows = builder.apply(Add, {builder.apply(Multiply, rows, static_cast<double>(sizes[axis])),
                               checked_indices(builder, coordinate, sizes[axis])});
  }
  return {merge_leading_axes(builder, data, depth), rows};
}

Value gather_points(Builder& builder, Value data, Value indices) {
  const auto [flat, rows] = flatten_points(builder, data, indices);
  return builder.add(op::Gather{0}, {flat, rows});
}

Value reverse_sequences(Builder& builder, Value x, Value lengths, int64_t batch_axis,
                        int64_t time_axis) {
  const Ints sizes = builder.sizes(x);
  require(batch_axis != time_axis && builder.sizes(lengths) == Ints{sizes[batch_axis]},
          "lengths of shape {} do not fit axis {} of shape {}", builder.sizes(lengths), batch_axis,
          sizes);
  Ints order = {batch_axis, time_axis};
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    if (axis != batch_axis && axis != time_axis) order.push_back(axis);
  }
  const Value length = insert_axes(builder, lengths, {1});
  const Value time = positions(builder, sizes[time_axis], 1, 2, builder.dtype(lengths));
  const Value mirrored = builder.apply(Subtract, builder.apply(Subtract, {length, time}), 1);
  const Value source = builder.apply(Select, {builder.apply(Less, {time, length}), mirrored, time});
  return builder.transpose(gather_batched(builder, builder.transpose(x, order), source, 1, 1),
                           inverse_permutation(order));
}

Value scan(Builder& builder, Value x, const Combiner& combine, double identity, int64_t axis,
           bool is_exclusive, bool is_reversed) {
  const int64_t size = builder.sizes(x)[axis];
  const auto shifted = [&](Value value, int64_t distance) {
    Ints before(builder.rank(x), 0);
    Ints after = before;
    before[axis] = is_reversed ? -distance : distance;
    after[axis] = -before[axis];
    return builder.pad(value, before, after, op::PadMode::Constant, builder.scalar(x, identity));
  };
  if (is_exclusive && size > 0) x = shifted(x, 1);
  // Each step doubles how far back every element has looked.
  for (int64_t distance = 1; distance < size; distance *= 2) x = combine(x, shifted(x, distance));
  return x;
}

Value scan(Builder& builder, Value x, ScalarOp combine, int64_t axis, bool is_exclusive,
           bool is_reversed) {
  return scan(
      builder, x, [&](Value a, Value b) { return builder.apply(combine, {a, b}); },
      combine == Add ? 0 : 1, axis, is_exclusive, is_reversed);
}

}  // namespace nncc::compose
