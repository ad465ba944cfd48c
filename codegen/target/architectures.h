#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace nncc {

enum class Architecture : uint8_t { X86_64, AArch64, Armv7 };

struct ArchitectureFacts {
  Architecture architecture;
  /// As triples and Linux have it, as Apple's tools do, and as qemu's program does.
  std::string_view name;
  std::string_view apple_name;
  std::string_view qemu_name;
  int64_t word_bytes = 8;
  /// The CPU that every machine of the architecture can stand in for, and LLVM's switches for it.
  std::string_view baseline_cpu;
  std::string_view baseline_switches;
  /// LLVM's name for the vector instructions without which nncc makes no code, and their own name.
  std::string_view vector_feature;
  std::string_view vector_feature_title;
  /// Some cores lack those, so LLVM does not assume them.
  bool are_vectors_optional = false;
  /// Its vector instructions take denormals as zero in any mode.
  bool vectors_flush_denormals = false;
  /// A load faults if its address is less aligned than the instruction says.
  bool checks_alignment = false;
  /// LLVM calls a library for divisions and for some conversions.
  bool needs_helpers = false;
  /// LLVM's models of its cores are good enough to estimate times with.
  bool has_timing_models = true;
};

/// Where a CPU's name is in several, the first counts.
std::span<const ArchitectureFacts> architectures();
const ArchitectureFacts& facts_of(Architecture architecture);

}  // namespace nncc
