#pragma once

#include "compiler/irregular/heap.h"

namespace nncc::irregular {

inline void non_zero(const uint8_t* flags, int32_t length, int32_t* result) {
  int32_t count = 0;
  for (int32_t position = 0; position < length; ++position) {
    // Storing always spares a branch that could not be predicted.
    result[1 + count] = position;
    count += flags[position] != 0 ? 1 : 0;
  }
  result[0] = count;
  for (int32_t rest = count; rest < length; ++rest) result[1 + rest] = 0;
}

struct Box {
  float top;
  float left;
  float bottom;
  float right;

  float area() const { return (bottom - top) * (right - left); }

  /// Intersection over union.
  float overlap(const Box& other) const {
    const auto shared = [](float low, float high, float other_low, float other_high) {
      const float length =
          (high < other_high ? high : other_high) - (low > other_low ? low : other_low);
      return length > 0 ? length : 0.0F;
    };
    if (area() <= 0 || other.area() <= 0) return 0;
    const float both =
        shared(top, bottom, other.top, other.bottom) * shared(left, right, other.left, other.right);
    return both / (area() + other.area() - both);
  }
};

/// `scratch` holds `length` positions.
inline void suppress(const Box* boxes, const float* scores, int32_t length, int32_t count,
                     float least_score, float most_overlap, int32_t* scratch, int32_t* result) {
  int32_t candidates = 0;
  for (int32_t position = 0; position < length; ++position) {
    if (scores[position] > least_score) scratch[candidates++] = position;
  }
  const Heap heap{[&](int32_t a, int32_t b) { return RanksLower<float>{scores}(b, a); }, scratch};
  heap.arrange(candidates);
  int32_t kept = 0;
  for (; candidates > 0 && kept < count; --candidates) {
    const int32_t best = heap.pop(candidates);
    int32_t other = 0;
    while (other < kept && !(boxes[best].overlap(boxes[result[other]]) > most_overlap)) ++other;
    if (other == kept) result[kept++] = best;
  }
  while (kept < count) result[kept++] = -1;
}

}  // namespace nncc::irregular
