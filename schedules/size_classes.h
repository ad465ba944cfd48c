#pragma once

#include "schedules/plan.h"

namespace nncc {

/// A plan's tiles, blocks and strips suit the typical sizes of its ranges. This adds bodies for
/// much smaller sizes, and for large ones if the typical ones are small. They read the same packed
/// weights, and each run picks one. A kernel that is short, or whose sizes are fixed, stays as it
/// is.
Plan with_size_classes(Plan plan, const Workload& workload, const CpuModel& cpu);

/// A packing for few rows is poor for many, and not the reverse. So where there will be a body for
/// large sizes, a default plan takes the packing that this would choose.
Plan with_packing_for_all_sizes(Plan plan, const Workload& workload, const CpuModel& cpu);

}  // namespace nncc
