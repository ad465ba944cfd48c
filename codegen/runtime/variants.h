#pragma once

#include "codegen/runtime/cpu.h"

namespace nncc::runtime {

#if defined(__linux__) && !defined(__x86_64__)

inline bool is_in_order(uint32_t part) {
  bool found = false;
  for (const InOrderCore& core : kInOrderCores) found = found || core.part == part;
  return found;
}

inline bool has_only_in_order_cores() {
  char text[8192];
  system::read_text("/proc/cpuinfo", text);
  bool has_parts = false;
  for (const char* c = text; *c != '\0'; ++c) {
    const char* digits = c;
    const char* key = "CPU part\t: 0x";
    while (*key != '\0' && *digits == *key) ++digits, ++key;
    if (*key != '\0') continue;
    uint32_t part = 0;
    for (; *digits > ' '; ++digits)
      part = 16 * part + (*digits <= '9' ? *digits - '0' : *digits - 'a' + 10);
    if (!is_in_order(part)) return false;
    has_parts = true;
  }
#if defined(__aarch64__)
  // Where /proc says nothing, the core that this thread is on stands for all.
  constexpr uintptr_t kCanReadId = 1U << 11U;
  if (!has_parts && (system::hardware_capabilities() & kCanReadId) != 0) {
    uint64_t id = 0;
    __asm__ volatile("mrs %0, midr_el1" : "=r"(id));
    return is_in_order(id >> 4U & 0xfffU);
  }
#endif
  return has_parts;
}

#else

inline bool has_only_in_order_cores() { return false; }

#endif

/// The most capable one that this CPU can run, and if possible one for its kind of core.
inline const Variant* choose_variant(const Description& model) {
  const bool wants_in_order = model.variant_count > 1 && has_only_in_order_cores();
  const Variant* runnable = nullptr;
  for (intptr_t i = 0; i < model.variant_count; ++i) {
    const Variant& variant = model.variants[i];
    if (!cpu_has(variant.required_cpu_bits)) continue;
    if ((variant.is_for_in_order_cores != 0) == wants_in_order) return &variant;
    if (runnable == nullptr) runnable = &variant;
  }
  return runnable;
}

}  // namespace nncc::runtime
