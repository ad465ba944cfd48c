#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {

std::vector<OperatorGroup<Operator>> operator_groups() {
  return {{"Convolution and pooling", window_operators()},
          {"Normalization", normalization_operators()},
          {"Activations", activation_operators()},
          {"Arithmetic, logic and products", arithmetic_operators()},
          {"Reductions", reduction_operators()},
          {"Movement", movement_operators()},
          {"Resampling", resize_operators()},
          {"Constants and shapes", constant_operators()}};
}

const Operator* find_operator(std::string_view name) {
  for (const auto& group : operator_groups()) {
    for (const Operator& candidate : group.operators) {
      if (candidate.name == name) return &candidate;
    }
  }
  return nullptr;
}

}  // namespace nncc::onnx_import
