#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

constexpr std::string_view kMicrosoft = "com.microsoft";

}  // namespace

std::vector<OperatorGroup<Operator>> operator_groups() {
  return {{"Convolution", convolution_operators()},
          {"Pooling", pooling_operators()},
          {"Products", product_operators()},
          {"Attention", attention_operators()},
          {"Normalization", normalization_operators()},
          {"Activations", activation_operators()},
          {"Arithmetic and logic", arithmetic_operators()},
          {"Reductions", reduction_operators()},
          {"Movement", movement_operators()},
          {"Indexing", indexing_operators()},
          {"Resizing", resize_operators()},
          {"Sampling", sampling_operators()},
          {"Signals", signal_operators()},
          {"Random numbers", random_operators()},
          {"Losses", loss_operators()},
          {"Quantization", quantization_operators()},
          {"Constants and shapes", constant_operators()},
          {"Control flow", control_operators()},
          {"Recurrent layers", recurrent_operators()},
          {"Searching", search_operators()},
          {kMicrosoft, microsoft_operators()},
          {"com.microsoft, attention", microsoft_attention_operators()},
          {"com.microsoft, weights in blocks", microsoft_block_operators()},
          {"com.microsoft, quantized", microsoft_quantization_operators()}};
}

const Operator* find_operator(std::string_view domain, std::string_view name) {
  if (!is_standard(domain) && domain != kMicrosoft) return nullptr;
  for (const auto& group : operator_groups()) {
    if (group.kind.starts_with(kMicrosoft) != (domain == kMicrosoft)) continue;
    for (const Operator& candidate : group.operators) {
      if (candidate.name == name) return &candidate;
    }
  }
  return nullptr;
}

}  // namespace nncc::onnx_import
