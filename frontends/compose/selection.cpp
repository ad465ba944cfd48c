#include "frontends/compose/selection.h"

#include <limits>

#include "frontends/compose/math.h"
#include "frontends/compose/shapes.h"

namespace nncc::compose {

using enum ScalarOp;

Value positions(Builder& builder, const Dim& size, int64_t axis, int64_t rank, DType dtype) {
  Ints sizes(rank, 1);
  sizes[axis] = size.highest();
  const Tensor all = Tensor::computed({dtype, to_shape(sizes)}, [=] {
    return Tensor::of_integers(dtype, sizes, iota(0, sizes[axis]));
  });
  return builder.slice(builder.constant(all), axis, 0, size);
}

Value checked_indices(Builder& builder, Value indices, const Dim& size) {
  const DType dtype = builder.dtype(indices);
  require(dtype == DType::Int32 || dtype == DType::Int64,
          "indices must be int32 or int64, and are {}", name_of(dtype));
  return builder.cast(builder.wrap_indices(indices, size), DType::Int32);
}

Value not_negative(Builder& builder, Value indices, const Dim& size) {
  builder.check_indices(builder.apply(LessEqual, {builder.scalar(indices, 0), indices}), size);
  return indices;
}

Value position_of_extreme(Builder& builder, Value x, ScalarOp extreme, int64_t axis,
                          bool takes_last) {
  const Dim size = builder.shape(x)[axis];
  builder.check(less(0, size), "an empty axis has no extreme" + builder.in_source());
  const Value is_extreme = builder.apply(
      Or, {builder.apply(Equal, {x, builder.reduce(extreme, x, {axis})}), is_nan(builder, x)});
  const Value all = positions(builder, size, axis, builder.rank(x));
  const Value elsewhere = builder.scalar(all, takes_last ? -1 : Formula(size));
  return builder.reduce(takes_last ? Max : Min, builder.apply(Select, {is_extreme, all, elsewhere}),
                        {axis});
}

Value widen_for_irregular(Builder& builder, Value x) {
  const DType dtype = builder.dtype(x);
  if (dtype == DType::UInt32 || dtype == DType::UInt64) return builder.cast(x, DType::Int64);
  if (byte_size(dtype) >= 4) return x;
  return builder.cast(x, is_float(dtype) ? DType::Float32 : DType::Int32);
}

Value sort_keys(Builder& builder, Value x) {
  const Value keys = widen_for_irregular(builder, x);
  if (builder.dtype(x) != DType::UInt64) return keys;
  return builder.apply(Xor, keys, static_cast<double>(std::numeric_limits<int64_t>::min()));
}

Value positions_of_largest(Builder& builder, Value x, const Dim& count, bool is_sorted) {
  Shape sizes = builder.shape(x);
  const int64_t last = normalize_axis(-1, builder.rank(x));
  const Value keys = sort_keys(builder, x);
  const Value found =
      builder.add(op::TopK{count, is_sorted},
                  {builder.reshape(keys, {element_count(sizes, 0, last), sizes[last]})});
  sizes[last] = count;
  return builder.reshape(found, sizes);
}

Value gather_batched(Builder& builder, Value data, Value indices, int64_t axis,
                     int64_t batch_axes) {
  if (batch_axes == 0) return builder.gather(data, indices, axis);
  const Shape sizes = builder.shape(data);
  const Shape index_sizes = builder.shape(indices);
  require(batch_axes > 0 && batch_axes <= std::min(axis, std::ssize(index_sizes)) &&
              std::equal(sizes.begin(), sizes.begin() + batch_axes, index_sizes.begin(), may_equal),
          "data of shape {} and indices of shape {} do not share {} batch axes", sizes, index_sizes,
          batch_axes);
  const Dim batch = element_count(sizes, 0, batch_axes);
  const Dim outer = element_count(sizes, batch_axes, axis);
  const Dim inner = element_count(sizes, axis + 1, std::ssize(sizes));
  const Dim picks = element_count(index_sizes, batch_axes, std::ssize(index_sizes));
  const Value starts = builder.apply(Multiply, positions(builder, batch, 0, 2), sizes[axis]);
  const Value rows = builder.apply(
      Add,
      {builder.reshape(checked_indices(builder, indices, sizes[axis]), {batch, picks}), starts});
  const Value by_outer =
      builder.transpose(builder.reshape(data, {batch, outer, sizes[axis], inner}), {1, 0, 2, 3});
  const Value picked = builder.add(
      op::Gather{1}, {builder.reshape(by_outer, {outer, batch * sizes[axis], inner}), rows});
  Shape result(sizes.begin(), sizes.begin() + axis);
  result.insert(result.end(), index_sizes.begin() + batch_axes, index_sizes.end());
  result.insert(result.end(), sizes.begin() + axis + 1, sizes.end());
  return builder.reshape(builder.transpose(picked, {1, 0, 2, 3}), result);
}

Value element_numbers(Builder& builder, const Shape& sizes, Value indices, int64_t axis) {
  const Shape extents = builder.shape(indices);
  require(extents.size() == sizes.size(), "indices of shape {} do not fit shape {}", extents,
          sizes);
  const Shape strides = strides_of(sizes);
  Value numbers =
      builder.apply(Multiply, checked_indices(builder, indices, sizes[axis]), strides[axis]);
  for (int64_t other = 0; other < std::ssize(sizes); ++other) {
    if (other == axis) continue;
    builder.check(less(extents[other], sizes[other] + 1),
                  fmt::format("indices of shape {} do not fit shape {}", extents, sizes));
    numbers = builder.apply(
        Add, {numbers,
              builder.apply(Multiply, positions(builder, extents[other], other, std::ssize(sizes)),
                            strides[other])});
  }
  return numbers;
}

Value gather_elements(Builder& builder, Value data, Value indices, int64_t axis) {
  const Shape sizes = builder.shape(data);
  const Value numbers = element_numbers(builder, sizes, indices, axis);
  return builder.add(op::Gather{0}, {builder.reshape(data, {element_count(sizes)}), numbers});
}

FlatPoints flatten_points(Builder& builder, Value data, Value indices) {
  const Shape sizes = builder.shape(data);
  const int64_t last = normalize_axis(-1, builder.rank(indices));
  const int64_t depth = builder.shape(indices)[last].value();
  require(depth >= 1 && depth <= std::ssize(sizes), "points of {} coordinates do not fit shape {}",
          depth, sizes);
  Value rows = builder.constant(Tensor::scalar(DType::Int32, 0));
  for (int64_t axis = 0; axis < depth; ++axis) {
    const Value coordinate = drop_axes(builder, builder.slice(indices, last, axis, 1), {last});
    rows = builder.apply(Add, {builder.apply(Multiply, rows, sizes[axis]),
                               checked_indices(builder, coordinate, sizes[axis])});
  }
  return {merge_leading_axes(builder, data, depth), rows};
}

FlatPoints flatten_any_points(Builder& builder, Value data, Value indices) {
  const Shape sizes = builder.shape(data);
  const int64_t last = normalize_axis(-1, builder.rank(indices));
  const int64_t depth = builder.shape(indices)[last].value();
  require(depth >= 1 && depth <= std::ssize(sizes), "points of {} coordinates do not fit shape {}",
          depth, sizes);
  require(is_integer(builder.dtype(indices)), "its indices are no integers");
  Value rows = builder.constant(Tensor::scalar(DType::Int64, 0));
  Value is_inside = builder.constant(Tensor::scalar(DType::Bool, 1));
  for (int64_t axis = 0; axis < depth; ++axis) {
    const Value coordinate = builder.cast(
        drop_axes(builder, builder.slice(indices, last, axis, 1), {last}), DType::Int64);
    for (const Value holds : {builder.apply(LessEqual, {builder.scalar(rows, 0), coordinate}),
                              builder.apply(Less, coordinate, sizes[axis])})
      is_inside = builder.apply(And, {is_inside, holds});
    rows = builder.apply(Add, {builder.apply(Multiply, rows, sizes[axis]), coordinate});
  }
  rows = builder.apply(Select, {is_inside, rows, builder.scalar(rows, -1)});
  return {merge_leading_axes(builder, data, depth), builder.cast(rows, DType::Int32)};
}

Value gather_points(Builder& builder, Value data, Value indices) {
  const auto [flat, rows] = flatten_points(builder, data, indices);
  return builder.add(op::Gather{0}, {flat, rows});
}

Value reverse_sequences(Builder& builder, Value x, Value lengths, int64_t batch_axis,
                        int64_t time_axis) {
  const Shape sizes = builder.shape(x);
  require(batch_axis != time_axis && builder.rank(lengths) == 1 &&
              may_equal(builder.shape(lengths)[0], sizes[batch_axis]),
          "lengths of shape {} do not fit axis {} of shape {}", builder.shape(lengths), batch_axis,
          sizes);
  Ints order = {batch_axis, time_axis};
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    if (axis != batch_axis && axis != time_axis) order.push_back(axis);
  }
  const Value length = insert_axes(builder, not_negative(builder, lengths, sizes[time_axis]), {1});
  const Value time = positions(builder, sizes[time_axis], 1, 2, builder.dtype(lengths));
  const Value mirrored = builder.apply(Subtract, builder.apply(Subtract, {length, time}), 1);
  const Value source = builder.apply(Select, {builder.apply(Less, {time, length}), mirrored, time});
  return builder.transpose(gather_batched(builder, builder.transpose(x, order), source, 1, 1),
                           inverse_permutation(order));
}

Value scan(Builder& builder, Value x, const Combiner& combine, double identity, int64_t axis,
           bool is_exclusive, bool is_reversed) {
  const int64_t size = builder.shape(x)[axis].highest();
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
