#pragma once

#include <functional>
#include <ostream>

#include "codegen/target/target.h"
#include "compiler/program/program.h"
#include "schedules/templates.h"

namespace nncc::testing {

/// A target, and a way to run its code here.
struct Machine {
  std::string name;
  Target target;
  bool is_emulated = false;
};

inline std::ostream& operator<<(std::ostream& stream, const Machine& machine) {
  return stream << machine.name;
}

/// Ends the test as skipped if the machine needs qemu, and that is not installed. It throws, so a
/// test that catches exceptions calls it first.
void skip_unless_it_runs(const Machine& machine);

/// SSE2, AVX2, AVX-512, and NEON in 64 and 32 bits. Where this CPU lacks AVX-512, its 16-lane
/// schedules run on AVX2, since qemu does not have it either.
std::vector<Machine> machines();
/// The same, but the AVX-512 one plans as for VNNI and AMX, whose arrangements then run without
/// their instructions. Also a CPU with sdot, and this CPU if it has VNNI.
std::vector<Machine> integer_machines();

using PlanChooser = std::function<Plan(const Workload&)>;

/// Optimizes, compiles and runs a graph, with default schedules unless `choose_plan` is given.
/// It runs with guard pages on either side, on one thread and on three, and twice each time on a
/// dirty workspace; the test fails unless all runs give the same bits, and all three threads have
/// computed a part of every call that has the tasks for it.
std::vector<Tensor> run_compiled(const Graph& graph, std::span<const Tensor> inputs,
                                 const Machine& machine, const PlanChooser& choose_plan = nullptr);
/// The same for a program as it is.
std::vector<Tensor> run_compiled(Program program, std::span<const Tensor> inputs,
                                 const Machine& machine, const PlanChooser& choose_plan);

}  // namespace nncc::testing
