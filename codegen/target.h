#pragma once

#include <array>
#include <string>
#include <vector>

#include "codegen/runtime/description.h"
#include "schedules/cpu_model.h"

namespace nncc {

/// -mtriple, -mcpu and -mattr, each empty if it was not given.
struct TargetFlags {
  std::string triple;
  std::string cpu;
  std::string attributes;
};

enum class Architecture : uint8_t { X86_64, AArch64 };

struct Target {
  Architecture architecture = Architecture::X86_64;
  std::string triple;
  std::string cpu;
  /// The instructions beyond the architecture's baseline that kernels may use, sorted. The CPU's
  /// others are switched off, so that the library's CPU check is exact.
  std::vector<std::string> features;
  /// The same in LLVM's terms.
  std::string llvm_features;
  std::array<uint64_t, runtime::kCpuWords> required_cpu_bits{};
  CpuModel model;

  /// "x86_64" or "aarch64".
  std::string_view architecture_name() const;
  /// The CPU that every machine of the architecture can stand in for.
  std::string_view baseline_cpu() const;
  bool is_host_architecture() const;
  /// Equal for flags that mean the same: "x86_64-unknown-linux-gnu znver3 +avx,+avx2,...".
  std::string canonical() const;
};

/// Throws a UsageError for flags that name no supported target.
Target resolve_target(const TargetFlags& flags);

}  // namespace nncc
