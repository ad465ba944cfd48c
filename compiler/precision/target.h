#pragma once

#include <cstdint>

namespace nncc {

/// What passes know of the target. Costs are cycles of one core.
struct PassTarget {
  /// What a layer may read and write in all, and still find in the last cache.
  int64_t cached_bytes = int64_t{6} << 20;
  /// Some CPU of the library has float16 arithmetic.
  bool computes_in_halves = false;
  /// Every CPU has instructions between float16 and float32, which notice an overflow.
  bool converts_halves = false;
  /// Some CPU multiplies bytes faster if one of the two has only seven bits.
  bool prefers_seven_bits = false;
  /// To convert one element, and to move one byte to or from memory.
  double conversion_cycles = 0;
  double memory_cycles = 0;
};

}  // namespace nncc
