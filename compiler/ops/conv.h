#pragma once

#include "compiler/ops/window.h"
#include "compiler/te/computation.h"

namespace nncc::op {

/// Operands: the input [batch, spatial..., channels] and the weights
/// [kernel..., channels / groups, outputs]. A bias is an Add of its own. An input of 8 bits has
/// int8 or int16 weights, and its zero point as a third operand of rank 0. That is subtracted from
/// it before it is padded, and the result is int32. Weights of float16 also take an input of
/// float32, and the result has their type.
struct Conv {
  static constexpr std::string_view kName = "conv";
  Window window;
  int64_t groups = 1;

  static void fields(auto& self, auto&& visit) {
    Window::fields(self.window, visit);
    visit("groups", self.groups);
  }
  TensorType infer(TensorTypes inputs) const;
  te::Computation lower(TensorTypes inputs, const TensorType& result) const;
};

/// Input position i and tap k add to output position `i * stride + k * dilation - pad_before`.
/// Operands are laid out as Conv's. Pads crop the output, and extend it where they are negative.
struct TransposedConv {
  static constexpr std::string_view kName = "transposed_conv";
  Window window;
  int64_t groups = 1;

  static void fields(auto& self, auto&& visit) { Conv::fields(self, visit); }
  TensorType infer(TensorTypes inputs) const;
  te::Computation lower(TensorTypes inputs, const TensorType& result) const;
};

/// The kernel sizes of a convolution's weights.
Ints kernel_of(const TensorType& weights);

}  // namespace nncc::op
