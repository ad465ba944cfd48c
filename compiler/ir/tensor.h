#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/tensor_type.h"

namespace nncc {

/// An immutable, dense, row-major array. Copies share their bytes.
class Tensor {
 public:
  Tensor() : Tensor(DType::Float32, {0}, {}) {}
  /// Throws a UserError unless `bytes` has exactly the length that the type needs.
  Tensor(DType dtype, Ints sizes, std::string bytes);

  static Tensor of_integers(DType dtype, Ints sizes, std::span<const int64_t> values);
  static Tensor of_reals(DType dtype, Ints sizes, std::span<const double> values);
  static Tensor of_floats(Ints sizes, std::span<const float> values);
  static Tensor scalar(DType dtype, double value) { return of_reals(dtype, {}, {&value, 1}); }
  /// A rank-1 int64 tensor.
  static Tensor list(const Ints& values);

  DType dtype() const { return dtype_; }
  const Ints& sizes() const { return sizes_; }
  int64_t count() const { return std::ssize(*bytes_) / byte_size(dtype_); }
  TensorType type() const { return {dtype_, to_shape(sizes_)}; }
  std::string_view bytes() const { return *bytes_; }

  template <typename T>
  std::span<const T> elements() const {
    ensure(sizeof(T) == static_cast<size_t>(byte_size(dtype_)), "wrong element type");
    return {reinterpret_cast<const T*>(bytes_->data()), bytes_->size() / sizeof(T)};
  }

  /// The elements, converted. integers() refuses a tensor of floats.
  Ints integers() const;
  std::vector<double> reals() const;

  Tensor reshaped(Ints sizes) const;

 private:
  DType dtype_;
  Ints sizes_;
  std::shared_ptr<const std::string> bytes_;
};

}  // namespace nncc
