#pragma once

#include <Halide.h>

#include "compiler/te/scalar_op.h"
#include "schedules/machine/multiply_units.h"

/// Operations that stay opaque calls while Halide vectorizes and simplifies.
namespace nncc {

/// One lane of what the emitter of `unit`, which is a row of the table, makes of whole vectors.
/// With no `left`, it is what adds its partial sums.
Halide::Expr add_dot(const MultiplyUnit& unit, const Halide::Expr& sum,
                     const std::vector<Halide::Expr>& left, const Halide::Expr& right);

/// ScalarOp::MultiplyHigh.
Halide::Expr multiply_high(const Halide::Expr& a, const Halide::Expr& b);

/// Lane i of a vector becomes its lane i ^ `bits`, which must be a constant once loops are
/// unrolled.
Halide::Expr swap_lanes(const Halide::Expr& x, const Halide::Expr& bits);

/// Lane i of the result combines all lanes of vector i, of which there is one for each lane.
/// That number is a power of two.
Halide::Expr combine_lanes(
    std::vector<Halide::Expr> vectors,
    const std::function<Halide::Expr(const Halide::Expr&, const Halide::Expr&)>& combine =
        std::plus());

/// A cast of an int32 that Halide cannot turn into a saturating one.
Halide::Expr low_byte(Halide::Type type, const Halide::Expr& word);

/// Min or Max by the CPU's own instruction, which strict floats would make a comparison of.
Halide::Expr extreme_of(ScalarOp op, const Halide::Expr& a, const Halide::Expr& b);

/// The largest of some floats, or NaN if any is one.
Halide::Expr largest_of(const std::vector<Halide::Expr>& values, const CpuModel& cpu);

/// `x` with its own rounding: a product of floats stays out of FMAs, and a cast out of the next
/// one.
Halide::Expr rounded(const Halide::Expr& x);

/// `usual`, or where `condition` holds a `function` of two float64 from rare_math.cpp. A vector in
/// which it holds for no lane pays only for a branch.
Halide::Expr rarely(const Halide::Expr& condition, std::string_view function,
                    const Halide::Expr& first, const Halide::Expr& second,
                    const Halide::Expr& usual);

/// Spells those out in a lowered pipeline, in the forms that Halide has instructions for.
Halide::Internal::Stmt expand_placeholders(const Halide::Internal::Stmt& body, const CpuModel& cpu);

}  // namespace nncc
