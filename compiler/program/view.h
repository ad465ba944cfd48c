#pragma once

#include <optional>
#include <string>

#include "compiler/ir/tensor_type.h"

namespace nncc {

/// How the elements of a tensor lie in memory. Strides count elements, are never negative, and
/// are 0 on every axis of size 1, so that equal arrangements compare equal.
struct Layout {
  DType dtype = DType::Float32;
  Ints sizes;
  Ints strides;

  static Layout dense(DType dtype, const Ints& sizes);
  static Layout strided(DType dtype, Ints sizes, Ints strides);

  int64_t rank() const { return std::ssize(sizes); }
  int64_t count() const { return product(sizes); }
  TensorType type() const { return {dtype, to_shape(sizes)}; }
  bool is_dense() const { return *this == dense(dtype, sizes); }
  /// The bytes from the first element to the end of the last.
  int64_t span_bytes() const;
  /// The stride of the last axis that is longer than 1.
  int64_t inner_stride() const;
  bool operator==(const Layout&) const = default;
};

std::string to_string(const Layout& layout);

/// A tensor within one of a program's buffers.
struct View {
  int64_t buffer = 0;
  int64_t byte_offset = 0;
  Layout layout;

  View transposed(const Ints& order) const;
  View sliced(const Ints& starts, const Ints& steps, const Ints& sizes) const;
  View broadcast(const Ints& sizes) const;
  /// Empty if no strides give the elements in the same order.
  std::optional<View> reshaped(const Ints& sizes) const;
  bool operator==(const View&) const = default;
};

}  // namespace nncc
