#pragma once

#include <Halide.h>

#include "compiler/types/dtype.h"

/// Between float32 and the bits of float16 or bfloat16. Baseline CPUs have no instruction for this,
/// and LLVM would call a library. No step relies on denormals, which some kernels flush.
namespace nncc {

Halide::Expr widen_float(DType from, const Halide::Expr& bits);
/// To the nearest, and ties to even.
Halide::Expr narrow_float(DType to, const Halide::Expr& x);

}  // namespace nncc
