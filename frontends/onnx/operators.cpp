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
          {"Sequences and optional values", sequence_operators()},
          {"Experimental, before opset 10", experimental_operators()},
          {"ai.onnx.ml, trees", ml_tree_operators()},
          {"ai.onnx.ml, linear models and SVMs", ml_linear_operators()},
          {"ai.onnx.ml, features and labels", ml_feature_operators()},
          {kMicrosoft, microsoft_operators()},
          {"com.microsoft, attention", microsoft_attention_operators()},
          {"com.microsoft, weights in blocks", microsoft_block_operators()},
          {"com.microsoft, quantized", microsoft_quantization_operators()}};
}

const Operator* find_operator(std::string_view domain, std::string_view name) {
  for (const auto& group : operator_groups()) {
    const std::string_view own = group.kind.substr(0, group.kind.find(','));
    if (own == kMicrosoft || own == kMachineLearning ? own != domain : !is_standard(domain))
      continue;
    for (const Operator& candidate : group.operators) {
      if (candidate.name == name) return &candidate;
    }
  }
  return nullptr;
}

}  // namespace nncc::onnx_import
