#include "schedules/templates/declarations.h"

namespace nncc {

Plan plan_irregular(const Workload& workload, const CpuModel&, Chooser&) {
  std::vector<TensorType> types;
  for (const Operand& operand : workload.operands) types.push_back(operand.layout.type());
  const irregular::Job job = job_of(workload.anchor.value(), types);
  Plan plan{.phases = {{job.tasks, {}, job.estimated_cycles, job}}};
  // A single task has the temporary to itself, and that is not paid for by every thread.
  (job.tasks == 1 ? plan.temporary_bytes : plan.scratch_bytes) = job.scratch_bytes;
  return plan;
}

}  // namespace nncc
