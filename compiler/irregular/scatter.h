#pragma once

#include "compiler/irregular/call.h"

namespace nncc::irregular {

/// Integers wrap around, and Min and Max keep a NaN.
template <typename T>
T updated(Update update, T old, T value) {
  constexpr bool kIsInteger = T{1} / T{2} == 0;
  switch (update) {
    case Update::Add:
      if constexpr (kIsInteger) return static_cast<T>(static_cast<uint64_t>(old) + value);
      return old + value;
    case Update::Multiply:
      if constexpr (kIsInteger) return static_cast<T>(static_cast<uint64_t>(old) * value);
      return old * value;
    case Update::Min:
      return old <= value || __builtin_isnan(static_cast<double>(old)) ? old : value;
    case Update::Max:
      return old >= value || __builtin_isnan(static_cast<double>(old)) ? old : value;
    case Update::Replace:
      break;
  }
  return value;
}

/// `result` may be `data` itself.
template <typename T, typename Total>
void scatter(Update update, const Extents& extents, const T* data, const int32_t* indices,
             const T* updates, Total* result) {
  const intptr_t columns = extents.columns;
  if (static_cast<const void*>(result) != data) {
    for (intptr_t i = 0; i < extents.rows * columns; ++i) result[i] = static_cast<Total>(data[i]);
  }
  for (intptr_t i = 0; i < extents.count; ++i) {
    if (indices[i] < 0 || indices[i] >= extents.rows) continue;
    Total* const row = result + indices[i] * columns;
    for (intptr_t column = 0; column < columns; ++column)
      row[column] = updated(update, row[column], static_cast<Total>(updates[i * columns + column]));
  }
}

}  // namespace nncc::irregular
