#pragma once

#include <array>

#include "compiler/te/computation.h"
#include "compiler/types/tensor_type.h"

/// These are pointwise, and their operands broadcast as Elementwise's do.
namespace nncc::op {

/// Where a value goes that lies midway between two integers.
enum class Rounding : uint8_t { Even, Away, Up };

inline std::span<const std::string_view> names_of(Rounding) {
  static constexpr std::array<std::string_view, 3> kNames = {"even", "away", "up"};
  return kNames;
}

/// Of floats, a scale and a zero point: round(x / scale) + zero, saturated to the zero point's type
/// of 8 or 16 bits. NaN gives the lowest value.
struct Quantize {
  static constexpr std::string_view kName = "quantize";
  Rounding rounding = Rounding::Even;
  /// x * scale, in place of x / scale.
  bool multiplies = false;

  static void fields(auto& self, auto&& visit) {
    visit("rounding", self.rounding);
    visit("multiplies", self.multiplies);
  }
  static TensorType infer(TensorTypes inputs);
  te::Computation lower(TensorTypes inputs, const TensorType& result) const;
};

/// Of integers, a float32 scale and a zero point: (x - zero) * scale. The builder does not fold it,
/// so that `lower_quantization` still finds the integers of a weight.
struct Dequantize {
  static constexpr std::string_view kName = "dequantize";

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
  static TensorType infer(TensorTypes inputs);
  static te::Computation lower(TensorTypes inputs, const TensorType& result);
};

/// Of three int32: x * multiplier / 2^31 with ties rounded up, and that / 2^shift with ties rounded
/// away from zero or up. This is TFLite's fixed-point product.
struct Rescale {
  static constexpr std::string_view kName = "rescale";
  Rounding rounding = Rounding::Away;

  static void fields(auto& self, auto&& visit) { visit("rounding", self.rounding); }
  TensorType infer(TensorTypes inputs) const;
  te::Computation lower(TensorTypes inputs, const TensorType& result) const;
};

}  // namespace nncc::op
