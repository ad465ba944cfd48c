#pragma once

#include "compiler/types/tensor.h"

/// How a constant is read as the right matrices of a product.
namespace nncc::packing {

/// Several strided axes, counted through as one. Axes that continue each other are merged, so equal
/// orders compare equal.
class StridedAxes {
 public:
  /// Within those so far.
  void append(int64_t extent, int64_t stride);

  int64_t count() const { return product(extents_); }
  int64_t offset_of(int64_t index) const;
  auto operator<=>(const StridedAxes&) const = default;

 private:
  Ints extents_;
  Ints strides_;
};

/// Neighbours along the depth of a matrix, taken together.
struct Words {
  int64_t depth = 1;
  DType part = DType::Float32;

  DType word() const { return depth == 1 ? part : signed_integer_of(depth * byte_size(part)); }
  /// The last axis but one of `sizes` is the depth, which is filled up with zeros.
  Ints sizes_of(Ints sizes) const;
  Tensor of(const Tensor& weights) const;
  auto operator<=>(const Words&) const = default;
};

/// Strides count words.
struct Matrices {
  Words words;
  StridedAxes batches;
  StridedAxes rows;
  int64_t columns = 1;
  int64_t column_stride = 1;
  /// The packing ends with the sum of each column's weights, as int32.
  bool has_column_sums = false;

  /// One dense matrix.
  static Matrices plain(DType dtype, int64_t rows, int64_t columns);

  int64_t start_of(int64_t batch, int64_t row) const {
    return batches.offset_of(batch) + rows.offset_of(row);
  }
  int64_t sums_bytes() const {
    return has_column_sums ? batches.count() * columns * byte_size(DType::Int32) : 0;
  }
  std::string sums_of(const Tensor& weights) const;
  auto operator<=>(const Matrices&) const = default;
};

}  // namespace nncc::packing
