#pragma once

#include "compiler/te/computation.h"
#include "compiler/types/tensor_type.h"

namespace nncc::op {

struct Softmax {
  static constexpr std::string_view kName = "softmax";
  int64_t axis = 0;
  bool logarithm = false;

  static void fields(auto& self, auto&& visit) {
    visit("axis", self.axis);
    visit("logarithm", self.logarithm);
  }
  TensorType infer(TensorTypes inputs) const;
  te::Computation lower(TensorTypes inputs, const TensorType& result) const;
};

/// Divides each row of the last axis by the root of its mean square plus `epsilon`, after taking
/// its mean off if `centres`. Those are RMS and layer normalization, but for their weights.
struct Normalize {
  static constexpr std::string_view kName = "normalize";
  double epsilon = 0;
  bool centres = true;

  static void fields(auto& self, auto&& visit) {
    visit("epsilon", self.epsilon);
    visit("centres", self.centres);
  }
  TensorType infer(TensorTypes inputs) const;
  te::Computation lower(TensorTypes inputs, const TensorType& result) const;
};

/// Local response normalization along the last axis: x / (bias + scale * sum of squares) ^ beta,
/// summed from `before` channels below to `after` channels above.
struct Lrn {
  static constexpr std::string_view kName = "lrn";
  int64_t before = 0;
  int64_t after = 0;
  double bias = 1;
  double scale = 1;
  double beta = 1;

  static void fields(auto& self, auto&& visit) {
    visit("before", self.before);
    visit("after", self.after);
    visit("bias", self.bias);
    visit("scale", self.scale);
    visit("beta", self.beta);
  }
  TensorType infer(TensorTypes inputs) const;
  te::Computation lower(TensorTypes inputs, const TensorType& result) const;
};

}  // namespace nncc::op
