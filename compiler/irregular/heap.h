#pragma once

#include "compiler/irregular/call.h"

namespace nncc::irregular {

/// Negative, 0 or positive as `a` is below, equal to or above `b`. NaN is above all others.
template <typename T>
int compare(T a, T b) {
  if (a < b) return -1;
  if (b < a) return 1;
  return (__builtin_isnan(static_cast<double>(a)) != 0 ? 1 : 0) -
         (__builtin_isnan(static_cast<double>(b)) != 0 ? 1 : 0);
}

/// Of two positions in a row of keys, whether the first ranks lower. Of equal keys, the later does.
template <typename T>
struct RanksLower {
  const T* keys;

  bool operator()(int32_t a, int32_t b) const {
    const int order = compare(keys[a], keys[b]);
    return order != 0 ? order < 0 : a > b;
  }
};

/// Positions, with the least by `is_less` on top.
template <typename Less>
struct Heap {
  Less is_less;
  int32_t* positions;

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

  void arrange(int32_t size) const {
    for (int32_t slot = size / 2 - 1; slot >= 0; --slot) sink(positions[slot], slot, size);
  }

  /// Moves the top behind the others.
  int32_t pop(int32_t size) const {
    const int32_t least = positions[0];
    sink(positions[size - 1], 0, size - 1);
    return positions[size - 1] = least;
  }
};

template <typename Less>
Heap(Less, int32_t*) -> Heap<Less>;

}  // namespace nncc::irregular
