#pragma once

#include "runtime/description.h"
#include "runtime/system.h"

namespace nncc::runtime {

#if defined(__x86_64__)

struct CpuId {
  explicit CpuId(uint32_t leaf, uint32_t subleaf = 0) {
    __asm__ volatile("cpuid"
                     : "=a"(eax), "=b"(ebx), "=c"(ecx), "=d"(edx)
                     : "a"(leaf), "c"(subleaf));
  }
  uint32_t eax = 0, ebx = 0, ecx = 0, edx = 0;
};

inline void read_cpu_words(uintptr_t (&words)[kCpuWords]) {
  constexpr uint32_t kOsSavesState = 1U << 27U;
  words[kX86Leaf1Ecx] = CpuId(1).ecx;
  const bool has_leaf_7 = CpuId(0).eax >= 7;
  words[kX86Leaf7Ebx] = has_leaf_7 ? CpuId(7).ebx : 0;
  words[kX86Leaf7Ecx] = has_leaf_7 ? CpuId(7).ecx : 0;
  words[kX86Leaf7Edx] = has_leaf_7 ? CpuId(7).edx : 0;
  words[kX86Leaf7Sub1Eax] = has_leaf_7 && CpuId(7).eax >= 1 ? CpuId(7, 1).eax : 0;
  words[kX86ExtendedEcx] = CpuId(0x80000001).ecx;
  uint32_t saved = 0;
  if ((words[kX86Leaf1Ecx] & kOsSavesState) != 0)
    __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
#if defined(__APPLE__)
  constexpr uint32_t kAvx512State = 0xe0;
  saved = system::saves_avx512_registers() ? saved | kAvx512State : saved & ~kAvx512State;
#endif
  words[kX86SavedState] = saved;
}

inline void relax() { __asm__ volatile("pause"); }

using FloatMode = uint32_t;
/// Round to nearest, no traps, and denormal inputs and results taken as zero.
constexpr FloatMode kKernelFloatMode = 0x9fc0;

inline FloatMode exchange_float_mode(FloatMode mode) {
  FloatMode previous = 0;
  __asm__ volatile("stmxcsr %0; ldmxcsr %1" : "=m"(previous) : "m"(mode) : "memory");
  return previous;
}

#elif defined(__aarch64__)

inline void read_cpu_words(uintptr_t (&words)[kCpuWords]) {
#if defined(__APPLE__)
  const bool has_dot_product = system::system_value("hw.optional.arm.FEAT_DotProd") != 0;
  // Systems from before that name have it where they have this one, from the A13 on.
  const bool is_a13 = system::system_value("hw.optional.armv8_2_fhm") != 0;
  const bool has_halves = system::system_value("hw.optional.arm.FEAT_FP16") != 0 ||
                          system::system_value("hw.optional.neon_fp16") != 0;
  words[kArmHwcap] = kAArch64Neon | (has_halves ? kAArch64HalfArithmetic : 0) |
                     (has_dot_product || is_a13 ? kAArch64DotProduct : 0);
  words[kArmHwcap2] =
      system::system_value("hw.optional.arm.FEAT_I8MM") != 0 ? kAArch64IntegerMatrices : 0;
#else
  words[kArmHwcap] = system::hardware_capabilities();
  words[kArmHwcap2] = system::more_hardware_capabilities();
#endif
}

inline void relax() { __asm__ volatile("isb"); }

/// Kernels clear the sticky flags in `status`, which the other architectures keep with the mode.
struct FloatMode {
  uint64_t control;
  uint64_t status;
};
constexpr FloatMode kKernelFloatMode = {1U << 24U, 0};

inline FloatMode exchange_float_mode(FloatMode mode) {
  FloatMode previous{};
  __asm__ volatile("mrs %0, fpcr; mrs %1, fpsr; msr fpcr, %2; msr fpsr, %3"
                   : "=&r"(previous.control), "=&r"(previous.status)
                   : "r"(mode.control), "r"(mode.status)
                   : "memory");
  return previous;
}

#elif defined(__arm__)

inline void read_cpu_words(uintptr_t (&words)[kCpuWords]) {
  words[kArmHwcap] = system::hardware_capabilities();
}

inline void relax() { __asm__ volatile("yield"); }

using FloatMode = uint32_t;
constexpr FloatMode kKernelFloatMode = 1U << 24U;

inline FloatMode exchange_float_mode(FloatMode mode) {
  FloatMode previous = 0;
  __asm__ volatile("vmrs %0, fpscr; vmsr fpscr, %1" : "=&r"(previous) : "r"(mode) : "memory");
  return previous;
}

#endif

/// Linux keeps tile registers from a process until it asks, since they enlarge its signal frames.
inline bool ask_for_tile_registers() {
#if defined(__x86_64__) && defined(__linux__)
  constexpr long kRequestPermission = 0x1023;
  constexpr long kTileData = 18;
  return syscall(system::kArchControl, kRequestPermission, kTileData) == 0;
#else
  return true;
#endif
}

inline bool cpu_has(const uintptr_t (&required)[kCpuWords]) {
  uintptr_t words[kCpuWords] = {};
  read_cpu_words(words);
  for (int i = 0; i < kCpuWords; ++i) {
    if ((words[i] & required[i]) != required[i]) return false;
  }
  return (required[kX86SavedState] & kX86TileState) == 0 || ask_for_tile_registers();
}

/// Puts this thread in the mode that kernels assume, and restores the caller's afterwards.
class KernelFloatScope {
 public:
  KernelFloatScope() : previous_(exchange_float_mode(kKernelFloatMode)) {}
  KernelFloatScope(const KernelFloatScope&) = delete;
  KernelFloatScope& operator=(const KernelFloatScope&) = delete;
  ~KernelFloatScope() { exchange_float_mode(previous_); }

 private:
  FloatMode previous_;
};

}  // namespace nncc::runtime
