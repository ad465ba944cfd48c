#pragma once

#include "compiler/ir/builder.h"

/// Floats of a byte or less. The graph holds their values as float32.
namespace nncc::compose {

struct SmallFloat {
  /// The codes that are no numbers.
  enum class Specials : uint8_t { None, AsIeee, NanAtTheEnd, NanForNegativeZero };

  int exponent_bits = 4;
  int fraction_bits = 3;
  int bias = 7;
  Specials specials = Specials::NanAtTheEnd;

  /// One with no fraction has no sign and no zero either.
  int bits() const { return exponent_bits + fraction_bits + (fraction_bits > 0 ? 1 : 0); }
  /// Of each code.
  std::vector<float> values() const;
};

/// From and to uint8.
Value decode(Builder& builder, Value codes, const SmallFloat& type);
Value encode(Builder& builder, Value values, const SmallFloat& type);

/// For a type with no fraction. The others round to the nearest, and a tie to the even one.
enum class PowerRounding : uint8_t { Up, Down, Nearest };

/// A magnitude that is too large becomes the largest if `saturates`, or else infinite or NaN.
Value round_to(Builder& builder, Value value, const SmallFloat& type, bool saturates,
               PowerRounding rounding = PowerRounding::Up);

}  // namespace nncc::compose
