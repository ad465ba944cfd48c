#pragma once

#include <algorithm>
#include <functional>
#include <span>

#include "codegen/target/target.h"
#include "compiler/program/arena.h"
#include "runtime/description.h"
#include "schedules/tied_tables.h"

namespace nncc {

/// A workload and its plan. Kernels that are equal in both share one, and so share their code.
struct Routine {
  Workload workload;
  Plan plan;
};

/// An address, and what the sizes of a run add to it.
struct Location {
  runtime::Address start{};
  Formula offset;

  runtime::Address at(const SymbolValues& values) const {
    return {start.base, start.offset + offset.evaluate(values)};
  }
};

/// A constant in the library's weights. There is one for each packing in which it is read.
struct WeightBlock {
  /// The first of the program's buffers that it stands for.
  int64_t buffer = 0;
  Tensor source;
  /// None if the source is stored as it is.
  std::optional<Packing> packing;
  int64_t offset = 0;

  int64_t bytes() const { return packing ? packed_bytes(*packing) : source.type().bytes(); }
};

struct ScheduledKernel {
  int64_t routine = 0;
  /// By runtime::OperandSlot, without the symbols.
  std::vector<Location> locations;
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
  /// Beside `program.statements`: where a Measure reads.
  std::vector<Location> measured;
  /// Beside `program.states`: where each is, and the offset of its initial value in the weights.
  std::vector<std::pair<runtime::Address, int64_t>> states;
  /// In the order of their first use, so that prefetching runs on from one layer into the next.
  std::vector<WeightBlock> weights;
  int64_t weights_bytes = 0;
  Arena arena;
  int64_t scratch_bytes = 0;
  int64_t calls = 0;

  const Plan& plan_of(int64_t kernel) const { return routines[kernels[kernel].routine].plan; }
  /// By routine.
  std::vector<Plan> plans() const;
  /// `target`, as far as a CPU has to have it.
  Target required_target() const;
  int64_t kernel_count(int64_t routine) const {
    return std::ranges::count(kernels, routine, &ScheduledKernel::routine);
  }
  int64_t end_call(int64_t kernel) const {
    return kernels[kernel].first_call + std::ssize(plan_of(kernel).phases);
  }
  int64_t kernel_of_call(int64_t call) const {
    return std::ranges::upper_bound(kernels, call, {}, &ScheduledKernel::first_call) -
           kernels.begin() - 1;
  }
  /// Adds up the values of each kernel's calls.
  std::vector<double> sum_by_kernel(std::span<const double> by_call) const;
};

/// How many of a phase's `tasks` a thread takes at a time: all of them, if it is too short to
/// share.
int64_t grain_of(const Phase& phase, int64_t tasks);

/// `choose_plan` is asked once for each routine.
ScheduledProgram schedule_program(Program program, const Target& target,
                                  const std::function<Plan(const Workload&)>& choose_plan,
                                  const Ties& ties = {});

}  // namespace nncc
