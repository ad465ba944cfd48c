#pragma once

#include <string>
#include <vector>

#include "schedules/plan.h"
#include "support/files.h"

namespace nncc {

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
