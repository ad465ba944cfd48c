#pragma once

#include "compiler/te/computation.h"
#include "compiler/types/tensor_type.h"

namespace nncc::op {

/// [batch..., rows, depth] x [batch..., depth, columns]. The ranks are equal; batch axes broadcast.
/// With float32 on the left, the right may be stored as float16 or int8.
struct MatMul {
  static constexpr std::string_view kName = "matmul";

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
  static TensorType infer(TensorTypes inputs);
  static te::Computation lower(TensorTypes inputs, const TensorType& result);
};

}  // namespace nncc::op
