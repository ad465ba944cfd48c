#pragma once

#include <functional>

#include "compiler/program/program.h"
#include "schedules/fit_program.h"
#include "schedules/templates.h"

namespace nncc {

/// The plans of all kernels of a program, for each CPU of one library. The CPUs share all their
/// weights. So do kernels that read one constant, such as branches and shared heads, unless
/// that costs them much time.
class ProgramPlans {
 public:
  /// Gives the plan that one CPU would take for a workload on its own.
  using PlanChooser = std::function<Plan(const Workload&, size_t cpu)>;

  ProgramPlans(const Program& program, std::span<const CpuModel> cpus, Goal goal,
               const PlanChooser& choose);

  const Plan& of(const Workload& workload, size_t cpu) const {
    return plans_.at(to_string(workload)).at(cpu);
  }

 private:
  /// By the text of a workload.
  std::map<std::string, std::vector<Plan>> plans_;
};

}  // namespace nncc
