#pragma once

#include "compiler/te/computation.h"
#include "compiler/types/tensor_type.h"

/// Between float32 and the float16 in which nncc has chosen to store a tensor. A model's own
/// conversions are Casts.
///
/// Arithmetic on float16 is nncc's choice too, since importers widen a model's. It means "at least
/// that precise": a CPU without such arithmetic computes in float32 until the result is stored.
namespace nncc::op {

/// A finite value that does not fit fails the run.
struct Narrow {
  static constexpr std::string_view kName = "narrow";

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
  static TensorType infer(TensorTypes inputs);
  static te::Computation lower(TensorTypes inputs, const TensorType& result);
};

/// Each kernel that reads it widens for itself, as it loads. So it is not folded either.
struct Widen {
  static constexpr std::string_view kName = "widen";

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
  static TensorType infer(TensorTypes inputs);
  static te::Computation lower(TensorTypes inputs, const TensorType& result);
};

}  // namespace nncc::op
