#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/types/tensor_type.h"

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

  /// A constant that is not in the model's files, and so is paid for from the Budget. A large one
  /// is made only when it is first read, which must not be by two threads at once. So a model that
  /// asks for too much is refused before the work is done, and what nothing needs costs no memory.
  using Maker = std::function<Tensor(std::span<const Tensor> operands)>;
  static Tensor computed(const TensorType& type, std::vector<Tensor> operands, Maker make);
  static Tensor computed(const TensorType& type, std::function<Tensor()> make);
  bool is_pending() const;
  /// The same for tensors that share their bytes.
  const void* identity() const;

  DType dtype() const { return dtype_; }
  const Ints& sizes() const { return sizes_; }
  int64_t count() const { return product(sizes_); }
  TensorType type() const { return {dtype_, to_shape(sizes_)}; }
  std::string_view bytes() const;

  template <typename T>
  std::span<const T> elements() const {
    ensure(sizeof(T) == static_cast<size_t>(byte_size(dtype_)), "wrong element type");
    const std::string_view all = bytes();
    return {reinterpret_cast<const T*>(all.data()), all.size() / sizeof(T)};
  }

  /// The elements, converted. integers() refuses a tensor of floats.
  Ints integers() const;
  std::vector<double> reals() const;

  Tensor reshaped(Ints sizes) const;

 private:
  struct Storage;

  DType dtype_;
  Ints sizes_;
  std::shared_ptr<Storage> storage_;
};

}  // namespace nncc
