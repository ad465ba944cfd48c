#pragma once

#include <Halide.h>

/// Vectorizable elementary functions, good to a few ulp and right for NaN and infinity, which
/// Halide's own are not. They rely on strict floating point and on denormals being flushed.
/// All take float32 or float64, but for erf, which takes float32.
namespace nncc::math {

Halide::Expr negate(const Halide::Expr& x);
Halide::Expr exp(const Halide::Expr& x);
Halide::Expr log(const Halide::Expr& x);
Halide::Expr tanh(const Halide::Expr& x);
Halide::Expr erf(const Halide::Expr& x);
Halide::Expr sigmoid(const Halide::Expr& x);
Halide::Expr softplus(const Halide::Expr& x);
Halide::Expr pow(const Halide::Expr& x, const Halide::Expr& y);

/// For CPUs with no rounding instructions, where LLVM would call libm for each lane.
Halide::Expr round(const Halide::Expr& x);
Halide::Expr floor(const Halide::Expr& x);

}  // namespace nncc::math
