#pragma once

#include "compiler/quantization/fixed_point.h"
#include "compiler/quantization/stored.h"

namespace nncc::quantization {

/// What a result is to be quantized to.
struct Destination {
  Encoding encoding;
  op::Rounding rounding = op::Rounding::Even;
  /// Whatever falls below the zero point is raised to it afterwards.
  bool is_rectified = false;

  auto operator<=>(const Destination&) const = default;
};

/// The int32 result of a product, in steps of `left_scale * right_scale`.
struct Sums {
  Value integers;
  Value left_scale;
  Value right_scale;
  /// LiteRT rounds these otherwise than those of a convolution.
  bool is_fully_connected = false;
};

/// A framework's way from integers to integers. All encodings are uniform, but for the right scale
/// of sums, which may vary along the last axis.
struct Arithmetic {
  Value (*requantize)(Builder&, const Stored&, const Destination&);
  Value (*finish_product)(Builder&, const Sums&, const Destination&);
  /// For Add, Subtract and Multiply.
  Value (*combine)(Builder&, ScalarOp, const Stored&, const Stored&, const Destination&);
  Value (*average_pool)(Builder&, const op::Pool&, const Stored&, const Destination&);
};

/// ONNX's: exact integer sums, then one product in float32.
extern const Arithmetic kFloatArithmetic;
/// That of LiteRT's reference kernels, to the bit. Scales must be constants.
extern const Arithmetic kLiteArithmetic;

/// As kFloatArithmetic rounds. TFLite's importer computes its own.
Value mean(Builder& builder, const Stored& x, const Ints& axes, const Destination& to);

/// The end of most of LiteRT's kernels: int32 times one factor, or one for each index of the last
/// axis, plus the zero point, saturated.
Value finish_in_fixed_point(Builder& builder, Value x, const std::vector<FixedPoint>& factors,
                            const Destination& to);

/// The int32 sums of the integers under each window, and as a constant, how many there are.
std::pair<Value, Value> sum_windows(Builder& builder, op::Pool pool, Value integers);
/// The int32 sum over `axes` of the integers less their zero point.
Value sum_centred(Builder& builder, const Stored& x, const Ints& axes);

}  // namespace nncc::quantization
