#pragma once

#include <span>

#include "frontends/onnx/node.h"

namespace nncc::onnx_import {

/// The opsets of the standard domain whose operators nncc knows.
constexpr int64_t kOldestOpset = 7;
constexpr int64_t kNewestOpset = 29;

struct Operator {
  std::string_view name;
  /// Returns the node's outputs in order; optional ones may be left off the end.
  Values (*import)(OnnxNode&);
};

/// One table per file in operators/.
std::span<const Operator> activation_operators();
std::span<const Operator> arithmetic_operators();
std::span<const Operator> constant_operators();
std::span<const Operator> movement_operators();
std::span<const Operator> normalization_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> resize_operators();
std::span<const Operator> window_operators();

std::vector<OperatorGroup<Operator>> operator_groups();

/// Null if the standard domain has no such operator that nncc supports.
const Operator* find_operator(std::string_view name);

}  // namespace nncc::onnx_import
