#pragma once

#include <string>
#include <vector>

#include "schedules/plan.h"
#include "support/files.h"

namespace nncc {

/// Halide cannot call LLVM's intrinsics, so a step calls their names with this in place of "llvm.".
/// Such a call gives an int, and first takes that of the call before it, which keeps their order.
/// Each pointer is followed by an offset in bytes.
constexpr std::string_view kIntrinsicPrefix = "nncc_intrinsic.";

/// A function that gives 0. A product whose bits are XORed with it is no operand of any sum, until
/// the FMAs have been formed and the calls are removed.
constexpr std::string_view kHiddenZero = "nncc_hidden_zero";

/// The locality with which llvm.prefetch brings a line into L2.
constexpr int kPrefetchIntoL2 = 2;

/// A function in the bitcode: `int name(void* for each region..., int task, int round, int for each
/// symbol...)`.
struct StepFunction {
  std::string name;
  std::vector<Region> regions;
};

struct LoweredPlan {
  /// In the order of the plan's phases, loops and steps.
  std::vector<StepFunction> steps;
  std::string halide_text;
};

/// Runs Halide on every step of a plan, and writes one LLVM module. Halide numbers its names
/// across a process, so only the first call in a process gives reproducible bytes.
LoweredPlan lower_to_bitcode(const Plan& plan, const CpuModel& cpu, const Path& bitcode);

}  // namespace nncc
