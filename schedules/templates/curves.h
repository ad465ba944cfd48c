#pragma once

#include "schedules/plan.h"

/// A *curve* is a part of a kernel's expression that makes one byte from another and from scalars,
/// as a quantized SiLU does. It has only 256 values, so a table can stand for it.
namespace nncc {

/// Has `plan_rest` plan the workload. If a table pays, that is the workload only up to its curve.
/// The kernel then first fills the table by the curve's own code, so that no result changes, and it
/// ends with a phase that looks the bytes up, where the table can stay in registers.
Plan plan_with_table(const Workload& workload, const CpuModel& cpu,
                     const std::function<Plan(const Workload&)>& plan_rest);

}  // namespace nncc
