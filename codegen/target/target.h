#pragma once

#include <array>
#include <string>
#include <vector>

#include "codegen/target/platform.h"
#include "runtime/description.h"
#include "schedules/machine/cpu_model.h"

namespace nncc {

/// -mtriple, -mcpu and -mattr, each empty if it was not given.
struct TargetFlags {
  std::string triple;
  std::string cpu;
  std::string attributes;
};

struct Target : Platform {
  std::string cpu;
  /// The board by which -mcpu named it, if any.
  std::string board;
  /// The instructions beyond the architecture's baseline that kernels may use, sorted. The CPU's
  /// others are switched off, so that the library's CPU check is exact.
  std::vector<std::string> features;
  /// The same in LLVM's terms.
  std::string llvm_features;
  std::array<uint64_t, runtime::kCpuWords> required_cpu_bits{};
  CpuModel model;

  bool has(std::string_view feature) const;
  const std::string& title() const { return board.empty() ? cpu : board; }
  std::string llvm_cpu() const;
  bool is_for_in_order_cores() const;
  /// Equal for flags that mean the same: "x86_64-unknown-linux-gnu znver3 +avx,+avx2,...".
  std::string canonical() const;
  /// The same CPU under glibc. Kernels differ between systems only in how they are called.
  Target on_linux() const;
  /// What tuning records are filed under, so that they serve every system and every release.
  std::string tuning_key() const;
};

}  // namespace nncc
