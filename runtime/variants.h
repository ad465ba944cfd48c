#pragma once

#include "runtime/cpu.h"

namespace nncc::runtime {

inline bool need_the_same_instructions(const Variant& first, const Variant& second) {
  for (int i = 0; i < kCpuWords; ++i) {
    if (first.required_cpu_bits[i] != second.required_cpu_bits[i]) return false;
  }
  return true;
}

/// The most capable one that this CPU can run. Instructions gain more than their order does, so the
/// kind of core decides only between two that have the same.
inline const Variant* choose_variant(const Description& model) {
  const Variant* const end = model.variants + model.variant_count;
  const Variant* best = model.variants;
  while (best != end && !cpu_has(best->required_cpu_bits)) ++best;
  if (best == end) return nullptr;
  for (const Variant* other = best + 1; other != end; ++other) {
    if (other->is_for_in_order_cores != 0 && need_the_same_instructions(*best, *other))
      return system::has_only_in_order_cores() ? other : best;
  }
  return best;
}

}  // namespace nncc::runtime
