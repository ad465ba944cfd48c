#pragma once

#include "compiler/te/computation.h"
#include "compiler/types/tensor_type.h"

namespace nncc::op {

/// Combines the elements along `axes` with Add, Multiply, Min or Max. Those axes stay, at size 1.
struct Reduce {
  static constexpr std::string_view kName = "reduce";
  ScalarOp combine = ScalarOp::Add;
  Ints axes;

  static void fields(auto& self, auto&& visit) {
    visit("combine", self.combine);
    visit("axes", self.axes);
  }
  TensorType infer(TensorTypes inputs) const;
  te::Computation lower(TensorTypes inputs, const TensorType& result) const;
};

}  // namespace nncc::op
