#pragma once

#include "compiler/irregular/heap.h"

namespace nncc::irregular {

/// `scratch` holds `count + 1` positions.  Unsorted, the result has the order of the heap.
template <typename T>
void top_k(const T* keys, int32_t length, int32_t count, bool is_sorted, int32_t* scratch,
           int32_t* result) {
  if (count == 0) return;
  const Heap heap{RanksLower<T>{keys}, scratch};
  const int32_t first = count < length ? count + 1 : count;
  for (int32_t i = 0; i < first; ++i) scratch[i] = i;
  if (is_sorted || count < length) heap.arrange(first);
  if (count < length) heap.pop(first);
  for (int32_t position = first; position < length; ++position) {
    if (heap.is_less(scratch[0], position)) heap.sink(position, 0, count);
  }
  for (int32_t size = count; is_sorted && size > 1; --size) heap.pop(size);
  for (int32_t i = 0; i < count; ++i) result[i] = scratch[i];
}

template <typename T>
void sort_rows(const T* matrix, int32_t rows, intptr_t columns, int32_t* result) {
  const auto comes_later = [&](int32_t a, int32_t b) {
    for (intptr_t column = 0; column < columns; ++column) {
      const int order = compare(matrix[a * columns + column], matrix[b * columns + column]);
      if (order != 0) return order > 0;
    }
    return a > b;
  };
  for (int32_t row = 0; row < rows; ++row) result[row] = row;
  const Heap heap{comes_later, result};
  heap.arrange(rows);
  for (int32_t size = rows; size > 1; --size) heap.pop(size);
}

}  // namespace nncc::irregular
