#include "schedules/templates/declarations.h"

namespace nncc {

Plan plan_irregular(const Workload& workload, const CpuModel&, Chooser&) {
  if (!workload.anchor) bug("an irregular kernel has no anchor");
  std::vector<TensorType> types;
  for (const Operand& operand : workload.operands) types.push_back(operand.layout.type());
  const irregular::Job job = job_of(*workload.anchor, types);
  return {.phases = {{job.tasks, {}, job.estimated_cycles, job}},
          .scratch_bytes = job.scratch_bytes};
}

}  // namespace nncc
