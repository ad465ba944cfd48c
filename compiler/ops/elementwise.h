#pragma once

#include "compiler/te/computation.h"
#include "compiler/types/tensor_type.h"

namespace nncc::op {

/// Operands have one rank, and repeat along their axes of size 1.
struct Elementwise {
  static constexpr std::string_view kName = "elementwise";
  ScalarOp op = ScalarOp::Add;

  static void fields(auto& self, auto&& visit) { visit("op", self.op); }
  TensorType infer(TensorTypes inputs) const;
  te::Computation lower(TensorTypes inputs, const TensorType& result) const;
};

/// Converts elements as te::Kind::Cast does.
struct Cast {
  static constexpr std::string_view kName = "cast";
  DType to = DType::Float32;

  static void fields(auto& self, auto&& visit) { visit("to", self.to); }
  TensorType infer(TensorTypes inputs) const;
  te::Computation lower(TensorTypes inputs, const TensorType& result) const;
};

/// For operands of one rank, which repeat along their axes of size 1.
Shape pointwise_shape(TensorTypes inputs);
te::Exprs pointwise_operands(TensorTypes inputs);

}  // namespace nncc::op
