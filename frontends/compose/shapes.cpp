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

Shape checked_sizes(Builder& builder, const Formulas& sizes) {
  Shape shape;
  for (const Formula& size : sizes) {
    if (!size.is_constant())
      builder.check(less(-1, size), "a size is negative" + builder.in_source());
    shape.emplace_back(size.is_constant() ? size : max(size, 0));
  }
  return shape;
}

Value reshape_inferring(Builder& builder, Value x, Formulas sizes) {
  if (const auto open = std::ranges::find(sizes, -1); open != sizes.end()) {
    const Dim count = element_count(builder.shape(x));
    const Formula known =
        -std::accumulate(sizes.begin(), sizes.end(), Formula(1), std::multiplies());
    require(known.highest() > 0 && may_divide(count, known), "cannot reshape {} to {}",
            builder.shape(x), sizes);
    *open = divide_exactly(count, known).value_or(count / known);
  }
  return builder.reshape(x, checked_sizes(builder, sizes));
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
  return slice_between(builder, x, axis, std::nullopt, std::nullopt, -1);
}

Value slice_between(Builder& builder, Value x, int64_t axis, const std::optional<Formula>& begin,
                    const std::optional<Formula>& end, int64_t step) {
  const Dim size = builder.shape(x)[axis];
  const int64_t reach = size.highest() + 1;
  step = std::clamp(step, -reach, reach);
  require(step != 0, "a step is 0");
  const int64_t lowest = step > 0 ? 0 : -1;
  const Formula highest = size + lowest;
  const auto position = [&](const std::optional<Formula>& given, const Formula& absent) {
    if (!given) return absent;
    const Formula near = min(max(*given, -reach), reach);
    return min(max(near + less(near, 0) * size, lowest), highest);
  };
  const Formula first = position(begin, step > 0 ? lowest : highest);
  const Formula last = position(end, step > 0 ? highest : lowest);
  const Dim count = ceil_div(max(step > 0 ? last - first : first - last, 0), std::abs(step));
  return builder.slice(x, axis, first, count, count.highest() > 1 ? step : 1);
}

Value tile(Builder& builder, Value x, const Formulas& repeats) {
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

Values split(Builder& builder, Value x, int64_t axis, const Formulas& lengths) {
  Shape whole = builder.shape(x);
  const Shape sizes = checked_sizes(builder, lengths);
  const Dim total = std::accumulate(sizes.begin(), sizes.end(), Formula());
  require(may_equal(total, whole[axis]), "cannot split {} into lengths {}", whole[axis], lengths);
  whole[axis] = total;
  x = builder.expect(x, whole);
  Values parts;
  Formula start;
  for (const Dim& size : sizes)
    parts.push_back(builder.slice(x, axis, std::exchange(start, start + size), size));
  return parts;
}

Value to_channels_last(Builder& builder, Value x) {
  return move_axis(builder, x, 1, last_axis_with_batch(builder, x));
}

Value to_channels_first(Builder& builder, Value x) {
  return move_axis(builder, x, last_axis_with_batch(builder, x), 1);
}

}  // namespace nncc::compose
