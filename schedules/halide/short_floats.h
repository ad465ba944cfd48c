#pragma once

#include <Halide.h>

#include "schedules/machine/cpu_model.h"

/// Floats of 16 bits are loaded and stored as their bits. In between, a float16 may be in any of
/// three forms: those bits, Halide's float16, or a float32 that has not been rounded yet.
namespace nncc {

/// Between float32 and the bits, with no instruction that a baseline CPU lacks. No step relies on
/// denormals, which some kernels flush. Narrowing goes to the nearest, and ties to even.
Halide::Expr widen_float(DType from, const Halide::Expr& bits);
Halide::Expr narrow_float(DType to, const Halide::Expr& x);

/// A float32, or a float16 in any form, as one of those three types.
Halide::Expr convert_half(Halide::Type to, const Halide::Expr& x, const CpuModel& cpu);

}  // namespace nncc
