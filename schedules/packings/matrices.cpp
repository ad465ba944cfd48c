#include "schedules/packings/matrices.h"

namespace nncc::packing {

void StridedAxes::append(int64_t extent, int64_t stride) {
  if (extent == 1) return;
  if (!strides_.empty() && strides_.back() == extent * stride) {
    extents_.back() *= extent;
    strides_.back() = stride;
  } else {
    extents_.push_back(extent);
    strides_.push_back(stride);
  }
}

int64_t StridedAxes::offset_of(int64_t index) const {
  int64_t offset = 0;
  for (int64_t axis = std::ssize(extents_) - 1; axis >= 0; index /= extents_[axis], --axis)
    offset += index % extents_[axis] * strides_[axis];
  return offset;
}

Ints Words::sizes_of(Ints sizes) const {
  sizes.end()[-2] = ceil_div(sizes.end()[-2], depth);
  return sizes;
}

Tensor Words::of(const Tensor& weights) const {
  if (depth == 1 && weights.dtype() == part) return weights;
  const Ints sizes = sizes_of(weights.sizes());
  const int64_t rows = weights.sizes().end()[-2];
  const int64_t columns = sizes.back();
  const Tensor parts = weights.dtype() == part
                           ? weights
                           : Tensor::of_integers(part, weights.sizes(), weights.integers());
  std::string bytes(product(sizes) * byte_size(word()), '\0');
  with_storage_type(part, [&]<typename T>(std::type_identity<T>) {
    const std::span<const T> values = parts.elements<T>();
    T* const target = reinterpret_cast<T*>(bytes.data());
    for (int64_t row = 0; row < weights.count() / columns; ++row) {
      const int64_t k = row % rows;
      const int64_t word_row = row / rows * sizes.end()[-2] + k / depth;
      for (int64_t column = 0; column < columns; ++column)
        target[(word_row * columns + column) * depth + k % depth] = values[row * columns + column];
    }
  });
  return {word(), sizes, std::move(bytes)};
}

Matrices Matrices::plain(DType dtype, int64_t rows, int64_t columns) {
  Matrices matrices{.words = {1, dtype}, .columns = columns};
  matrices.rows.append(rows, columns);
  return matrices;
}

std::string Matrices::sums_of(const Tensor& weights) const {
  if (!has_column_sums) return {};
  Ints sums(weights.sizes().back(), 0);
  size_t column = 0;
  for (const int8_t weight : weights.elements<int8_t>()) {
    sums[column] += weight;
    if (++column == sums.size()) column = 0;
  }
  return std::string(Tensor::of_integers(DType::Int32, {std::ssize(sums)}, sums).bytes());
}

}  // namespace nncc::packing
