#pragma once

#include "codegen/scheduled_program.h"

namespace nncc {

/// What each kernel adds to a run at typical sizes, by the model of the CPU. It takes no code to
/// work this out. A loop runs its typical number of iterations, and both sides of a condition
/// count.
std::vector<double> estimate_kernel_seconds(const ScheduledProgram& scheduled, int64_t threads);
double estimate_seconds(const ScheduledProgram& scheduled, int64_t threads);

}  // namespace nncc
