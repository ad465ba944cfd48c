#pragma once

#include "codegen/scheduled_program.h"
#include "codegen/target/resolve.h"

/// Ways to run code as a larger machine or a larger model would.
namespace nncc::testing {

/// A target that takes the schedules of `wide`, which has AVX-512, and emits them as AVX2 code.
/// qemu has no AVX-512, so on a CPU without it this is the only way to run them.
inline Target avx2_stand_in(const Target& wide) {
  Target narrow = resolve_target({.cpu = "x86-64-v3"});
  const std::string halide_target = narrow.model.halide_target;
  narrow.model = wide.model;
  narrow.model.halide_target = halide_target;
  return narrow;
}

/// Small layers would otherwise be left to one thread.
inline void share_every_task(ScheduledProgram& scheduled) {
  for (Routine& routine : scheduled.routines) {
    for (Phase& phase : routine.plan.phases) phase.estimated_cycles = 1e18;
  }
}

}  // namespace nncc::testing
