#pragma once

#include "schedules/templates.h"

/// A packing follows from the template, the width of a vector and a few choices. So where plans are
/// to read one copy of their weights, one of them leads, and the others take those from it.
namespace nncc {

/// A plan with the packings of `leader`, whose other choices are made for `workload` and `cpu`.
/// Empty if there is none.
std::optional<Plan> follow_packing(const Plan& leader, const Workload& workload,
                                   const CpuModel& cpu);

/// A plan for each of `cpus`, such that all pack their weights alike and can share one copy.
/// `own` has the plans that each would take alone, and these are kept where they can be.
std::vector<Plan> share_packing(const Workload& workload, std::span<const CpuModel> cpus,
                                std::vector<Plan> own);

}  // namespace nncc
