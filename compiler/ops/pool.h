#pragma once

#include <array>

#include "compiler/ops/window.h"
#include "compiler/te/computation.h"

namespace nncc::op {

enum class PoolKind : uint8_t {
  Max,                 ///< Padding is ignored. What a NaN in the window gives is unspecified.
  Average,             ///< Divides by the number of taps on the input.
  AverageWithPadding,  ///< Divides by the number of taps on the input or its padding.
  Sum,                 ///< Of 8-bit integers, as int32.
};

inline std::span<const std::string_view> names_of(PoolKind) {
  static constexpr std::array<std::string_view, 4> kNames = {"max", "average",
                                                             "average_with_padding", "sum"};
  return kNames;
}

/// Pools each channel of [batch, spatial..., channels].
struct Pool {
  static constexpr std::string_view kName = "pool";
  PoolKind kind = PoolKind::Max;
  Ints kernel;
  Window window;
  /// The part of `pads_after` that only makes room for a last, partial window, and never counts.
  Ints overhang;

  static void fields(auto& self, auto&& visit) {
    visit("kind", self.kind);
    visit("kernel", self.kernel);
    Window::fields(self.window, visit);
    visit("overhang", self.overhang);
  }
  TensorType infer(TensorTypes inputs) const;
  te::Computation lower(TensorTypes inputs, const TensorType& result) const;
};

}  // namespace nncc::op
