#pragma once

#include "schedules/templates.h"

namespace nncc {

/// A plan for each of `cpus`, such that all pack their weights alike and can share one copy.
/// `own` has the plans that each would take alone, and these are kept where they can be.
std::vector<Plan> share_packing(const Workload& workload, std::span<const CpuModel> cpus,
                                std::vector<Plan> own, Goal goal);

}  // namespace nncc
