#pragma once

#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "support/error.h"

namespace nncc {

using Ints = std::vector<int64_t>;

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "a size overflows: {} + {}", a, b);
  return sum;
}

inline int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t result = 0;
  require(!__builtin_mul_overflow(a, b, &result), "a size overflows: {} * {}", a, b);
  return result;
}

inline int64_t product(std::span<const int64_t> factors) {
  return std::accumulate(factors.begin(), factors.end(), int64_t{1}, checked_multiply);
}

/// For a dividend of at least zero and a positive divisor.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

/// begin, begin + 1, ..., end - 1.
inline Ints iota(int64_t begin, int64_t end) {
  Ints values;
  for (int64_t value = begin; value < end; ++value) values.push_back(value);
  return values;
}

/// Element i of the result is `items[order[i]]`.
template <typename T>
std::vector<T> permuted(const std::vector<T>& items, const Ints& order) {
  std::vector<T> result;
  result.reserve(order.size());
  for (const int64_t index : order) result.push_back(items.at(index));
  return result;
}

inline Ints inverse_permutation(const Ints& order) {
  Ints inverse(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) inverse.at(order[i]) = i;
  return inverse;
}

/// The strides, in elements, of a dense row-major tensor.
inline Ints dense_strides(const Ints& sizes) {
  Ints strides(sizes.size(), 1);
  for (int64_t axis = std::ssize(sizes) - 2; axis >= 0; --axis) {
    strides[axis] = checked_multiply(strides[axis + 1], sizes[axis + 1]);
  }
  return strides;
}

}  // namespace nncc
