#pragma once

#include "schedules/halide/nest.h"

namespace nncc {

struct PaddedCopy {
  Layout padded;
  Phase phase;
};

/// Copies operand 0 to `target`, converting pixels: dense, channels-last and with the window's
/// padding as zeros. Beside a convolution that costs little, and its loops then have no borders.
PaddedCopy plan_padded_copy(const Workload& workload, const op::Window& window, const CpuModel& cpu,
                            Region target);
/// For an integer product, whose input is also converted. Channels beyond its own may hold
/// anything.
PaddedCopy plan_padded_copy(const Workload& workload, const op::Window& window, const CpuModel& cpu,
                            Region target, DType dtype, int64_t channels);

/// An element of an integer product's input. To int16 it loses its zero point, and to the other
/// type of 8 bits it moves by 128.
Expr convert_integer(Nest& nest, DType from, DType to, const Expr& element);

}  // namespace nncc
