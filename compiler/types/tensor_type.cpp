#include "compiler/types/tensor_type.h"

#include <algorithm>

namespace nncc {
namespace {

template <typename Number>
Ints each_of(const Shape& shape, const Number& number) {
  Ints sizes(shape.size());
  std::ranges::transform(shape, sizes.begin(),
                         [&](const Dim& dim) { return std::invoke(number, dim); });
  return sizes;
}

}  // namespace

Shape to_shape(const Ints& sizes) { return {sizes.begin(), sizes.end()}; }

Ints to_sizes(const Shape& shape) { return each_of(shape, &Formula::value); }

bool is_fixed(const Shape& shape) { return std::ranges::all_of(shape, &Formula::is_constant); }

Ints typical_sizes(const Shape& shape) { return each_of(shape, &Formula::typical); }

Ints lowest_sizes(const Shape& shape) { return each_of(shape, &Formula::lowest); }

Ints highest_sizes(const Shape& shape) { return each_of(shape, &Formula::highest); }

Ints sizes_at(const Shape& shape, const SymbolValues& values) {
  return each_of(shape, [&](const Dim& dim) { return dim.evaluate(values); });
}

void collect_symbols(const Shape& shape, Symbols& symbols) {
  for (const Dim& dim : shape) dim.collect_symbols(symbols);
}

Dim element_count(const Shape& shape) { return element_count(shape, 0, std::ssize(shape)); }

Dim element_count(const Shape& shape, int64_t first, int64_t end) {
  Dim count = 1;
  for (int64_t axis = first; axis < end; ++axis) count = count * shape[axis];
  return count;
}

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (int64_t axis = std::ssize(shape) - 2; axis >= 0; --axis)
    strides[axis] = strides[axis + 1] * shape[axis + 1];
  return strides;
}

std::string to_string(const Shape& shape) {
  std::vector<std::string> parts;
  for (const Dim& dim : shape) parts.push_back(dim.to_string());
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape result = a;
  for (size_t i = 0; i < b.size(); ++i) {
    Dim& size = result[a.size() - b.size() + i];
    if (size == 1) size = b[i];
    if (b[i] != 1 && b[i] != size) {
      fail("shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
  }
  return result;
}

int64_t normalize_axis(int64_t axis, int64_t rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

std::string to_string(const TensorType& type) {
  return std::string(name_of(type.dtype)) + to_string(type.shape);
}

void check_limits(const TensorType& type) {
  require(type.rank() <= kMaxRank, "a tensor has rank {}, and the limit is {}", type.rank(),
          kMaxRank);
  // Sizes of zero are left out, so that strides of empty tensors are in range too.
  double elements = 1;
  for (const Dim& dim : type.shape) elements *= std::max(1.0, static_cast<double>(dim.highest()));
  if (elements > kMaxElements) {
    fail("a tensor of type {} is too large: the limit is {} elements", to_string(type),
         kMaxElements);
  }
}

}  // namespace nncc
