#pragma once

#include <functional>

#include "compiler/quantization/fixed_point.h"
#include "frontends/compose/term.h"

/// The functions of LiteRT's fixed-point numbers, to the bit. Qm.n is an integer that counts 2^-n,
/// and fits 1 + m + n bits. Unless one says otherwise, they take and give int64.
namespace nncc::tensorflow {

using compose::Term;
using quantization::FixedPoint;

Term clamped(const Term& x, double lowest, double highest);

/// x / 2^bits with ties rounded away from zero, in any signed type.
Term shifted_right(const Term& x, int bits);

/// An int32 times a factor, which may be negative.
Term rescaled(const Term& x, double factor);
/// An int32 times multiplier * 2^(exponent - 31), where those need not be constants.
Term rescaled(const Term& x, const Term& multiplier, const Term& exponent);

/// The place of the highest bit that is set, or 0, in any signed type. `x` is below 2^bits.
Term highest_bit(const Term& x, int bits);

/// From Q5.26, which is not positive, to Q0.31.
Term exponential(const Term& x);

/// Of Q12.19 that is at least 1, as Q5.26.
Term logarithm(const Term& x);

/// A table for `interpolated`, from int16 with a scale and a zero point to int16 with a scale.
/// `Real` is float or double.
template <typename Real>
Ints sample_curve(const std::function<Real(Real)>& function, std::pair<Real, int64_t> from,
                  Real to);
/// From and to int32 that fit 16 bits.
Term interpolated(const Term& x, const Ints& table);

/// multiplier * 2^(exponent - 31).
struct Factor {
  Term multiplier;
  Term exponent;
};

/// Both are of positive integers.
Factor reciprocal(const Term& x);
Factor inverse_square_root(const Term& x);

}  // namespace nncc::tensorflow
