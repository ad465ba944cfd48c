#pragma once

#include <span>

#include "frontends/onnx/node.h"

namespace nncc::onnx_import {

/// The opsets of the standard domain whose operators nncc knows.
constexpr int64_t kOldestOpset = 1;
constexpr int64_t kNewestOpset = 29;

constexpr std::string_view kMachineLearning = "ai.onnx.ml";
constexpr int64_t kNewestMachineLearning = 5;

/// For an operator that is given float16 and bfloat16 as they are.
constexpr int kOwnTypes = -1;

struct Operator {
  std::string_view name;
  /// Returns the node's outputs in order; optional ones may be left off the end.
  Values (*import)(OnnxNode&);
  /// The importer is given 16-bit floats as float32, and its float results then get the type of
  /// this input.
  int results_like = 0;
};

/// One table per file in operators/.
std::span<const Operator> activation_operators();
std::span<const Operator> arithmetic_operators();
std::span<const Operator> attention_operators();
std::span<const Operator> constant_operators();
std::span<const Operator> control_operators();
std::span<const Operator> convolution_operators();
std::span<const Operator> experimental_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> loss_operators();
std::span<const Operator> microsoft_attention_operators();
std::span<const Operator> microsoft_block_operators();
std::span<const Operator> microsoft_operators();
std::span<const Operator> microsoft_quantization_operators();
std::span<const Operator> ml_feature_operators();
std::span<const Operator> ml_linear_operators();
std::span<const Operator> ml_tree_operators();
std::span<const Operator> movement_operators();
std::span<const Operator> normalization_operators();
std::span<const Operator> pooling_operators();
std::span<const Operator> product_operators();
std::span<const Operator> quantization_operators();
std::span<const Operator> random_operators();
std::span<const Operator> recurrent_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> resize_operators();
std::span<const Operator> sampling_operators();
std::span<const Operator> search_operators();
std::span<const Operator> sequence_operators();
std::span<const Operator> signal_operators();

std::vector<OperatorGroup<Operator>> operator_groups();

/// The pooling of QLinearAveragePool, on channels-last floats. Unlike AveragePool it heeds
/// `ceil_mode` with VALID too, and `count_include_pad` divides by the whole window everywhere.
Value average_as_onnx_runtime(OnnxNode& node, Value x);

/// com.microsoft's Attention, with the queries, keys and values side by side as its first input.
Values attend_to_projections(OnnxNode& node);
Values group_query_attention(OnnxNode& node);
/// An LSTM with weights of 8 bits, which quantizes what it multiplies by them.
Values quantized_lstm(OnnxNode& node);

inline bool is_standard(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

/// Null if nncc does not support it.
const Operator* find_operator(std::string_view domain, std::string_view name);

/// Imports the standard operator `name` with the attributes of `node`, and other inputs.
inline Values import_as(OnnxNode& node, std::string_view name,
                        std::vector<std::optional<Value>> inputs) {
  return node.import_with(find_operator("", name)->import, std::move(inputs));
}

}  // namespace nncc::onnx_import
