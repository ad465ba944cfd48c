#pragma once

#include <stdint.h>

namespace nncc::irregular {

/// Positions in a row of keys, with the least on top. NaN is the greatest key, and of two equal
/// keys the earlier one is greater.
template <typename T>
struct Heap {
  const T* keys;
  int32_t* positions;

  bool is_less(int32_t a, int32_t b) const {
    if (keys[a] < keys[b]) return true;
    if (keys[b] < keys[a]) return false;
    const bool a_is_nan = __builtin_isnan(static_cast<double>(keys[a])) != 0;
    const bool b_is_nan = __builtin_isnan(static_cast<double>(keys[b])) != 0;
    return a_is_nan == b_is_nan ? a > b : b_is_nan;
  }

  /// Puts `position` at `slot`, or as far below it as it belongs.
  void sink(int32_t position, int64_t slot, int32_t size) const {
    for (int64_t child = 2 * slot + 1; child < size; child = 2 * slot + 1) {
      if (child + 1 < size && is_less(positions[child + 1], positions[child])) ++child;
      if (!is_less(positions[child], position)) break;
      positions[slot] = positions[child];
      slot = child;
    }
    positions[slot] = position;
  }

  /// Moves the top behind the others.
  void pop(int32_t size) const {
    const int32_t least = positions[0];
    sink(positions[size - 1], 0, size - 1);
    positions[size - 1] = least;
  }
};

/// `scratch` holds `count + 1` positions.  Unsorted, the result has the order of the heap.
template <typename T>
void top_k(const T* keys, int32_t length, int32_t count, bool is_sorted, int32_t* scratch,
           int32_t* result) {
  const Heap<T> heap{keys, scratch};
  const int32_t first = count < length ? count + 1 : count;
  for (int32_t i = 0; i < first; ++i) scratch[i] = i;
  if (is_sorted || count < length) {
    for (int32_t slot = first / 2 - 1; slot >= 0; --slot) heap.sink(scratch[slot], slot, first);
  }
  if (count < length) heap.pop(first);
  for (int32_t position = first; position < length; ++position) {
    if (heap.is_less(scratch[0], position)) heap.sink(position, 0, count);
  }
  for (int32_t size = count; is_sorted && size > 1; --size) heap.pop(size);
  for (int32_t i = 0; i < count; ++i) result[i] = scratch[i];
}

}  // namespace nncc::irregular
