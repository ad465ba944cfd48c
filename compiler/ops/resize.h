#pragma once

#include "compiler/te/computation.h"
#include "compiler/types/tensor_type.h"

namespace nncc::op {

/// Resamples along `axes`: every result is a weighted sum of a few elements. After the tensor come
/// two operands per axis, int32 positions and their weights, both [new size, taps]. So every
/// filter and coordinate convention is a matter of tables.
/// With a single tap the weights are not read.
struct Resize {
  static constexpr std::string_view kName = "resize";
  Ints axes;

  static void fields(auto& self, auto&& visit) { visit("axes", self.axes); }
  TensorType infer(TensorTypes inputs) const;
  te::Computation lower(TensorTypes inputs, const TensorType& result) const;
};

}  // namespace nncc::op
