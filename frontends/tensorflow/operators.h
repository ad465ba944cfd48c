#pragma once

#include <span>

#include "frontends/tensorflow/node.h"

namespace nncc::tensorflow {

struct Operator {
  /// Its names in TensorFlow and in TFLite, each list separated by spaces.
  std::string_view names;
  std::string_view lite_names;
  /// Returns the node's outputs in order; some may be left off the end.
  Values (*import)(Node&);
};

/// One table per file in operators/.
std::span<const Operator> arithmetic_operators();
std::span<const Operator> block_operators();
std::span<const Operator> constant_operators();
std::span<const Operator> control_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> list_operators();
std::span<const Operator> lite_recurrent_operators();
std::span<const Operator> movement_operators();
std::span<const Operator> normalization_operators();
std::span<const Operator> product_operators();
std::span<const Operator> quantization_operators();
std::span<const Operator> recurrent_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> resize_operators();
std::span<const Operator> scatter_operators();
std::span<const Operator> search_operators();
std::span<const Operator> window_operators();

std::vector<OperatorGroup<Operator>> operator_groups();

/// The operators that nncc supports, by name.
const std::map<std::string, const Operator*>& operators_of(bool is_lite);

/// Runs the node's importer, then the activation that TFLite fuses into it.
Values import_node(const Operator& known, Node& node);

/// The bias and activation that TensorFlow's optimizer fuses into a product. `x` is channels-last.
Value add_fused_operations(Node& node, Value x);

/// Takes TFLite's names, such as "RELU6", and TensorFlow's, such as "Relu6".
Value activate(Builder& builder, Value x, std::string name);

/// A list that nothing was written to has no element type yet. This gives it that of `written`.
Value blank_list_like(Builder& builder, Value blank, const TensorType& written);

/// Reads "data_format".
bool has_channels_first(Node& node);

}  // namespace nncc::tensorflow
