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
};

/// Several boxes that have been kept, with which a candidate is compared at once.
struct KeptBoxes {
  static constexpr int32_t kLanes = 8;
  using Floats [[gnu::vector_size(kLanes * sizeof(float)), gnu::aligned(4), gnu::may_alias]] =
      float;

  Floats top;
  Floats left;
  Floats bottom;
  Floats right;
  Floats area;

  /// The first box fills all lanes, where it decides nothing that it would not alone.
  void set(int32_t first_lane, const Box& box) {
    for (int32_t lane = first_lane; lane < (first_lane == 0 ? kLanes : first_lane + 1); ++lane) {
      top[lane] = box.top;
      left[lane] = box.left;
      bottom[lane] = box.bottom;
      right[lane] = box.right;
      area[lane] = box.area();
    }
  }

  /// Whether the intersection over the union with any of them is above `limit`.
  bool overlap(const Box& box, float limit) const {
    const Floats zero = {};
    const Floats own_area = zero + box.area();
    const Floats height =
        (box.bottom < bottom ? zero + box.bottom : bottom) - (box.top > top ? zero + box.top : top);
    const Floats width =
        (box.right < right ? zero + box.right : right) - (box.left > left ? zero + box.left : left);
    const Floats both = (height > zero ? height : zero) * (width > zero ? width : zero);
    const Floats either = own_area + area - both;
    const auto is_empty = (own_area <= zero) | (area <= zero);
    const auto is_above = (is_empty ? zero : both / either) > limit;
    int32_t any = 0;
    for (int32_t lane = 0; lane < kLanes; ++lane) any |= is_above[lane];
    return any != 0;
  }
};
static_assert(alignof(KeptBoxes) == alignof(int32_t));

/// `scratch` holds `length` positions, and then room for `count` boxes as KeptBoxes.
inline void suppress(const Box* boxes, const float* scores, int32_t length, int32_t count,
                     float least_score, float most_overlap, int32_t* scratch, int32_t* result) {
  // Most scores of most classes are low, so they are first looked at in runs.
  constexpr int32_t kRun = 32;
  int32_t candidates = 0;
  for (int32_t first = 0; first < length; first += kRun) {
    const int32_t end = length - first < kRun ? length : first + kRun;
    int32_t any = end - first < kRun ? 1 : 0;
    if (any == 0) {
      for (int32_t i = 0; i < kRun; ++i) any |= scores[first + i] > least_score ? 1 : 0;
    }
    for (int32_t position = first; any != 0 && position < end; ++position) {
      if (scores[position] > least_score) scratch[candidates++] = position;
    }
  }
  const Heap heap{[&](int32_t a, int32_t b) { return RanksLower<float>{scores}(b, a); }, scratch};
  heap.arrange(candidates);
  auto* const groups = reinterpret_cast<KeptBoxes*>(scratch + length);
  int32_t kept = 0;
  for (; candidates > 0 && kept < count; --candidates) {
    const int32_t best = heap.pop(candidates);
    int32_t other = 0;
    while (other < kept && !groups[other / KeptBoxes::kLanes].overlap(boxes[best], most_overlap))
      other += KeptBoxes::kLanes;
    if (other < kept) continue;
    groups[kept / KeptBoxes::kLanes].set(kept % KeptBoxes::kLanes, boxes[best]);
    result[kept++] = best;
  }
  while (kept < count) result[kept++] = -1;
}

}  // namespace nncc::irregular
