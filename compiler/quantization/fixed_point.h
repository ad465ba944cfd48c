#pragma once

#include "compiler/ir/builder.h"

/// How LiteRT multiplies integers by a real number.
namespace nncc::quantization {

/// multiplier * 2^(exponent - 31).
struct FixedPoint {
  int64_t multiplier = 0;
  int exponent = 0;

  /// Throws a UserError if `real` is negative or too large.
  static FixedPoint of(double real);
};

/// Of int32, by one factor, or one for each index of the last axis.
Value rescale(Builder& builder, Value x, const std::vector<FixedPoint>& factors,
              op::Rounding rounding = op::Rounding::Away);

}  // namespace nncc::quantization
