#pragma once

#include <cstdint>

namespace nncc {

/// How a lane of a product multiplies and adds. With all but the first, each lane of both operands
/// holds several small integers, and the sum of their products goes to an int32.
enum class Dot : uint8_t {
  Single,
  /// Two int16 by two int16.
  Pairs,
  /// Two int16 by two int8.
  NarrowPairs,
  /// Four uint8 by four int8.
  UnsignedQuads,
  /// The same, where no weight's magnitude is above 64: two products cannot saturate an int16.
  SmallQuads,
  /// Four int8 by four int8.
  SignedQuads,
  /// The same, where no weight is -128: two products cannot overflow an int16.
  SymmetricQuads,
};

}  // namespace nncc
