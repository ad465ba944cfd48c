#pragma once

#include "schedules/plan.h"

namespace nncc {

struct PaddedCopy {
  Layout padded;
  Phase phase;
};

/// Copies operand 0 to `target`, converting pixels: dense, channels-last and with the window's
/// padding as zeros. Beside a convolution that costs little, and its loops then have no borders.
PaddedCopy plan_padded_copy(const Workload& workload, const op::Window& window, const CpuModel& cpu,
                            Region target);
/// The same in another type. Channels beyond the input's own may hold anything.
PaddedCopy plan_padded_copy(const Workload& workload, const op::Window& window, const CpuModel& cpu,
                            Region target, DType dtype, int64_t channels);

}  // namespace nncc
