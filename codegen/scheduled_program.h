#pragma once

#include <functional>

#include "codegen/runtime/description.h"
#include "codegen/target.h"
#include "compiler/program/arena.h"
#include "schedules/plan.h"

namespace nncc {

/// A workload and its plan. Kernels that are equal in both share one, and so share their code.
struct Routine {
  Workload workload;
  Plan plan;
};

/// A constant in the library's weights.
struct WeightBlock {
  int64_t offset = 0;
  int64_t bytes = 0;
  Tensor source;
  /// Null if the source is stored as it is.
  std::function<std::string(const Tensor&)> pack;
};

struct ScheduledKernel {
  int64_t routine = 0;
  /// By runtime::OperandSlot.
  std::vector<runtime::Address> addresses;
  /// The program makes one call per phase, starting with this one.
  int64_t first_call = 0;
};

/// A program with everything decided but its machine code.
struct ScheduledProgram {
  Target target;
  Program program;
  std::vector<Routine> routines;
  /// Beside `program.kernels`.
  std::vector<ScheduledKernel> kernels;
  std::vector<runtime::Address> assertion_addresses;
  /// In the order of their first use, so that prefetching runs on from one layer into the next.
  std::vector<WeightBlock> weights;
  int64_t weights_bytes = 0;
  Arena arena;
  int64_t scratch_bytes = 0;
  int64_t calls = 0;

  const Plan& plan_of(int64_t kernel) const { return routines[kernels[kernel].routine].plan; }
  int64_t workspace_bytes(int64_t threads) const;
};

/// `choose_plan` is asked once for each distinct workload.
ScheduledProgram schedule_program(Program program, const Target& target,
                                  const std::function<Plan(const Workload&)>& choose_plan);

}  // namespace nncc
