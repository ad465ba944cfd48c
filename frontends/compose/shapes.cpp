#include "frontends/compose/shapes.h"

#include <algorithm>
#include <set>

namespace nncc::compose {
namespace {

int64_t last_axis_with_batch(Builder& builder, Value x) {
  require(builder.rank(x) >= 2, "expected a batch and channels, and got rank {}", builder.rank(x));
  return builder.rank(x) - 1;
}

}  // namespace

Ints normalize_axes(Ints axes, int64_t rank) {
  std::set<int64_t> seen;
  for (int64_t& axis : axes) {
    axis = normalize_axis(axis, rank);
    require(seen.insert(axis).second, "axis {} is given twice", axis);
  }
  return axes;
}

Value reshape_inferring(Builder& builder, Value x, Ints sizes) {
  if (const auto open = std::ranges::find(sizes, -1); open != sizes.end()) {
    const Ints before = builder.sizes(x);
    const int64_t known = -product(sizes);
    require(known > 0 && product(before) % known == 0, "cannot reshape {} to {}", before, sizes);
    *open = product(before) / known;
  }
  return builder.reshape(x, to_shape(sizes));
}

Value drop_axes(Builder& builder, Value x, const Ints& axes) {
  const Shape before = builder.shape(x);
  Shape shape;
  for (int64_t axis = 0; axis < std::ssize(before); ++axis) {
    const bool drops = std::ranges::count(axes, axis) > 0;
    require(!drops || before[axis] == 1, "cannot squeeze axis {} of {}", axis, to_string(before));
    if (!drops) shape.push_back(before[axis]);
  }
  return builder.reshape(x, shape);
}

Value squeeze(Builder& builder, Value x, const Ints& axes) {
  if (!axes.empty()) return drop_axes(builder, x, normalize_axes(axes, builder.rank(x)));
  Shape shape = builder.shape(x);
  std::erase(shape, Dim(1));
  return builder.reshape(x, shape);
}

Value insert_axes(Builder& builder, Value x, const Ints& axes) {
  Shape shape = builder.shape(x);
  Ints sorted = normalize_axes(axes, std::ssize(shape) + std::ssize(axes));
  std::ranges::sort(sorted);
  for (const int64_t axis : sorted) shape.insert(shape.begin() + axis, 1);
  return builder.reshape(x, shape);
}

Value merge_leading_axes(Builder& builder, Value x, int64_t count) {
  Shape shape = builder.shape(x);
  const Dim merged = element_count({shape.begin(), shape.begin() + count});
  shape.insert(shape.erase(shape.begin(), shape.begin() + count), merged);
  return builder.reshape(x, shape);
}

Value move_axis(Builder& builder, Value x, int64_t from, int64_t to) {
  Ints order = iota(0, builder.rank(x));
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return builder.transpose(x, order);
}

Value swap_last_axes(Builder& builder, Value x) {
  const int64_t rank = builder.rank(x);
  require(rank >= 2, "expected a matrix, and got rank {}", rank);
  return move_axis(builder, x, rank - 1, rank - 2);
}

Value reverse(Builder& builder, Value x, int64_t axis) {
  const int64_t size = builder.sizes(x)[axis];
  return size < 2 ? x : builder.slice(x, axis, size - 1, size, -1);
}

Value tile(Builder& builder, Value x, const Ints& repeats) {
  require(std::ssize(repeats) == builder.rank(x), "expected {} repeats, and got {}",
          builder.rank(x), repeats);
  for (int64_t axis = 0; axis < std::ssize(repeats); ++axis) {
    Shape shape = builder.shape(x);
    Shape copies = shape;
    copies.insert(copies.begin() + axis, 1);
    x = builder.reshape(x, copies);
    copies[axis] = repeats[axis];
    shape[axis] = shape[axis] * repeats[axis];
    x = builder.reshape(builder.broadcast(x, copies), shape);
  }
  return x;
}

Values split(Builder& builder, Value x, int64_t axis, const Ints& lengths) {
  const int64_t size = builder.sizes(x)[axis];
  require(std::accumulate(lengths.begin(), lengths.end(), int64_t{0}, checked_add) == size,
          "cannot split {} into lengths {}", size, lengths);
  Values parts;
  int64_t start = 0;
  for (const int64_t length : lengths)
    parts.push_back(builder.slice(x, axis, std::exchange(start, start + length), length));
  return parts;
}

Value to_channels_last(Builder& builder, Value x) {
  return move_axis(builder, x, 1, last_axis_with_batch(builder, x));
}

Value to_channels_first(Builder& builder, Value x) {
  return move_axis(builder, x, last_axis_with_batch(builder, x), 1);
}

}  // namespace nncc::compose
