#pragma once

#include <Halide.h>

#include "compiler/te/expr.h"
#include "schedules/machine/cpu_model.h"

/// The scalar parts of tensor expressions as Halide expressions, with the evaluator's semantics.
namespace nncc {

/// As it is in memory, and as it is computed on. They differ for float16.
Halide::Type halide_type(DType dtype);
Halide::Type arithmetic_type(DType dtype, const CpuModel& cpu);
Halide::Expr emit_literal(const te::Expr& literal);
/// `dtype` is that of the operands.
Halide::Expr emit_scalar_op(ScalarOp op, DType dtype, const std::vector<Halide::Expr>& args,
                            const CpuModel& cpu);
Halide::Expr emit_cast(DType from, DType to, const Halide::Expr& value, const CpuModel& cpu);
/// From int32, to the nearest value of a narrower integer type.
Halide::Expr saturate(DType to, const Halide::Expr& value, const CpuModel& cpu);

}  // namespace nncc
