#include "compiler/types/tensor.h"

#include <algorithm>
#include <cstring>

#include "support/budget.h"

namespace nncc {
namespace {

template <typename Source>
std::string encode(DType dtype, std::span<const Source> values) {
  std::string bytes(values.size() * byte_size(dtype), '\0');
  with_storage_type(dtype, [&]<typename T>(std::type_identity<T>) {
    T* element = reinterpret_cast<T*>(bytes.data());
    for (const Source value : values) {
      if constexpr (!std::is_integral_v<T>) {
        *element++ = static_cast<T>(static_cast<double>(value));
      } else if (dtype == DType::Bool) {
        *element++ = value != 0 ? 1 : 0;
      } else if constexpr (std::is_integral_v<Source>) {
        *element++ = static_cast<T>(value);
      } else {
        *element++ = static_cast<T>(saturate_to_integer(value, dtype));
      }
    }
  });
  return bytes;
}

}  // namespace

struct Tensor::Storage {
  std::string bytes;
  /// Both are empty once the bytes are made.
  Maker make;
  std::vector<Tensor> operands;
  /// The longest chain of pending tensors that ends here.
  int depth = 0;
};

Tensor::Tensor(DType dtype, Ints sizes, std::string bytes)
    : dtype_(dtype), sizes_(std::move(sizes)) {
  check_limits(type());
  if (std::ssize(bytes) != type().bytes()) {
    fail("a tensor of type {} needs {} bytes, and has {}", to_string(type()), type().bytes(),
         bytes.size());
  }
  if (dtype == DType::Bool) {
    for (char& byte : bytes) byte = byte != 0 ? 1 : 0;
  }
  storage_ = std::make_shared<Storage>(Storage{std::move(bytes)});
}

Tensor Tensor::computed(const TensorType& type, std::vector<Tensor> operands, Maker make) {
  constexpr int64_t kLeastDeferredBytes = 1 << 20;
  // Making a chain, and freeing it, take stack.
  constexpr int kLongestChain = 1024;
  check_limits(type);
  Budget::spend_on_constant(type.bytes());
  int depth = 0;
  for (const Tensor& operand : operands) depth = std::max(depth, operand.storage_->depth);
  Tensor tensor;
  tensor.dtype_ = type.dtype;
  tensor.sizes_ = type.sizes();
  *tensor.storage_ = {{}, std::move(make), std::move(operands), depth + 1};
  if (depth == 0 ? type.bytes() < kLeastDeferredBytes : depth == kLongestChain) tensor.bytes();
  return tensor;
}

Tensor Tensor::computed(const TensorType& type, std::function<Tensor()> make) {
  return computed(type, {}, [make = std::move(make)](std::span<const Tensor>) { return make(); });
}

bool Tensor::is_pending() const { return storage_->depth > 0; }

const void* Tensor::identity() const { return storage_.get(); }

std::string_view Tensor::bytes() const {
  if (is_pending()) {
    for (const Tensor& operand : storage_->operands) operand.bytes();
    const Tensor made = storage_->make(storage_->operands);
    ensure(made.dtype_ == dtype_ && made.count() == count(), "a constant has the wrong type");
    const bool is_shared = made.storage_.use_count() > 1 || made.is_pending();
    *storage_ = {is_shared ? std::string(made.bytes()) : std::move(made.storage_->bytes)};
  }
  return storage_->bytes;
}

Tensor Tensor::of_integers(DType dtype, Ints sizes, std::span<const int64_t> values) {
  return {dtype, std::move(sizes), encode(dtype, values)};
}

Tensor Tensor::of_reals(DType dtype, Ints sizes, std::span<const double> values) {
  return {dtype, std::move(sizes), encode(dtype, values)};
}

Tensor Tensor::of_floats(Ints sizes, std::span<const float> values) {
  return {DType::Float32, std::move(sizes), encode(DType::Float32, values)};
}

Tensor Tensor::list(const Ints& values) {
  return of_integers(DType::Int64, {std::ssize(values)}, values);
}

Ints Tensor::integers() const {
  return with_storage_type(dtype_, [&]<typename T>(std::type_identity<T>) -> Ints {
    if constexpr (std::is_integral_v<T>) {
      return {elements<T>().begin(), elements<T>().end()};
    } else {
      fail("expected integers, and got {}", name_of(dtype_));
    }
  });
}

std::vector<double> Tensor::reals() const {
  std::vector<double> values(count());
  with_storage_type(dtype_, [&]<typename T>(std::type_identity<T>) {
    std::ranges::transform(elements<T>(), values.begin(),
                           [](T x) { return static_cast<double>(x); });
  });
  return values;
}

Tensor Tensor::reshaped(Ints sizes) const {
  ensure(product(sizes) == count(), "a reshape changes the number of elements");
  Tensor result = *this;
  result.sizes_ = std::move(sizes);
  return result;
}

}  // namespace nncc
