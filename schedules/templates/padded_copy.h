#pragma once

#include "schedules/plan.h"

namespace nncc {

struct PaddedCopy {
  Layout padded;
  Phase phase;
};

/// Copies operand 0 to the start of the temporary: dense, channels-last and with the window's
/// padding as zeros. Beside a convolution that costs little, and its loops then have no borders.
PaddedCopy plan_padded_copy(const Layout& input, const op::Window& window, const CpuModel& cpu);

}  // namespace nncc
