#pragma once

#include "runtime/cores.h"
#include "runtime/system/cgroups.h"

namespace nncc::runtime::system {

#if defined(__x86_64__)

inline bool has_only_in_order_cores() { return false; }
inline int64_t usable_fast_cpus() { return usable_cpus(); }

#else

inline bool has_only_in_order_cores() {
  CoreCensus census;
  for_each_line("/proc/cpuinfo", [&](const char* line) { census.read(line); });
#if defined(__aarch64__)
  // Where /proc says nothing, the core that this thread is on stands for all.
  constexpr uintptr_t kCanReadId = 1U << 11U;
  if (!census.has_identified_cores() && (hardware_capabilities() & kCanReadId) != 0) {
    uint64_t id = 0;
    __asm__ volatile("mrs %0, midr_el1" : "=r"(id));
    return is_in_order(id >> 24U & 0xffU, id >> 4U & 0xfffU);
  }
#endif
  return census.has_only_in_order_cores();
}

inline int64_t usable_fast_cpus() {
  const Affinity affinity;
  CoreCensus census;
  for_each_line("/proc/cpuinfo", [&](const char* line) {
    census.read(line, [&](uint32_t cpu) { return affinity.has(cpu); });
  });
  for (uint32_t cpu = 0; cpu < Affinity::kMostCpus; ++cpu) {
    if (!affinity.has(cpu)) continue;
    Text<64> path;
    path << "/sys/devices/system/cpu/cpu" << int64_t{cpu} << "/cpu_capacity";
    census.add_capacity(number_in(path.c_str()));
  }
  return census.fast_cores(affinity.count());
}

#endif

inline int64_t preferred_threads() { return apply_cgroup_v1(apply_cgroup_v2(usable_fast_cpus())); }

}  // namespace nncc::runtime::system
