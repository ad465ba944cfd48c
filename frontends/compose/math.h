#pragma once

#include "compiler/ir/builder.h"

/// Functions that are composed from the scalar operations, and fuse as those do.
namespace nncc::compose {

Value is_nan(Builder& builder, Value x);
Value is_infinite(Builder& builder, Value x);
Value is_finite(Builder& builder, Value x);
/// -1, 0 or 1; NaN stays.
Value sign(Builder& builder, Value x);
Value square(Builder& builder, Value x);
Value reciprocal(Builder& builder, Value x);
Value reciprocal_sqrt(Builder& builder, Value x);

/// The quotient rounds down, so the remainder has the sign of the divisor.
Value floor_divide(Builder& builder, Value x, Value y);
Value floor_remainder(Builder& builder, Value x, Value y);
/// The quotient rounds towards zero, so the remainder has the sign of the dividend.
Value truncated_divide(Builder& builder, Value x, Value y);
Value truncated_remainder(Builder& builder, Value x, Value y);

/// Of integers. A negative exponent gives the quotient, rounded towards zero.
Value integer_power(Builder& builder, Value base, Value exponent);
/// log(exp(x) + exp(y)).
Value log_add_exp(Builder& builder, Value x, Value y);

Value log1p(Builder& builder, Value x);
Value tan(Builder& builder, Value x);
Value atan2(Builder& builder, Value y, Value x);
Value atan(Builder& builder, Value x);
Value asin(Builder& builder, Value x);
Value acos(Builder& builder, Value x);
Value sinh(Builder& builder, Value x);
Value cosh(Builder& builder, Value x);
Value asinh(Builder& builder, Value x);
Value acosh(Builder& builder, Value x);
Value atanh(Builder& builder, Value x);

}  // namespace nncc::compose
