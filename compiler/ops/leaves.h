#pragma once

#include <string>

#include "compiler/types/tensor.h"

namespace nncc::op {

/// A tensor that the caller supplies.
struct Input {
  static constexpr std::string_view kName = "input";
  std::string name;
  TensorType type;
  /// Only for the caller's information, and not in the text form.
  std::optional<Quantization> quantization;
  /// Of state that does not start as zeros. Not in the text form either.
  std::optional<Tensor> initial;

  static void fields(auto& self, auto&& visit) {
    visit("name", self.name);
    visit("type", self.type);
  }
  TensorType infer(TensorTypes) const { return type; }
};

struct Constant {
  static constexpr std::string_view kName = "constant";
  Tensor value;

  static void fields(auto& self, auto&& visit) { visit("value", self.value); }
  TensorType infer(TensorTypes) const { return value.type(); }
};

}  // namespace nncc::op
