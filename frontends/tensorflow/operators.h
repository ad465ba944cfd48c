#pragma once

#include <array>
#include <span>

#include "frontends/compose/selection.h"
#include "frontends/compose/term.h"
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
std::span<const Operator> category_operators();
std::span<const Operator> constant_operators();
std::span<const Operator> control_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> list_operators();
std::span<const Operator> lite_recurrent_operators();
std::span<const Operator> movement_operators();
std::span<const Operator> normalization_operators();
std::span<const Operator> product_operators();
std::span<const Operator> quantization_operators();
std::span<const Operator> random_operators();
std::span<const Operator> recurrent_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> resize_operators();
std::span<const Operator> scatter_operators();
std::span<const Operator> search_operators();
std::span<const Operator> signal_operators();
std::span<const Operator> window_operators();

std::vector<OperatorGroup<Operator>> operator_groups();

/// The operators that nncc supports, by name.
const std::map<std::string, const Operator*>& operators_of(bool is_lite);

/// Runs the node's importer.
Values import_unfused(Node& node);
/// The activation that TFLite fuses into it.
Value apply_fused_activation(Node& node, Value x);
/// Both in turn.
Values import_node(Node& node);

/// TFLite's FULLY_CONNECTED around `multiply`, which takes rows of `depth` elements.
Value connect_fully(Node& node, const Dim& depth, const std::function<Value(Value)>& multiply);

/// The bias and activation that TensorFlow's optimizer fuses into a product. `x` is channels-last.
Value add_fused_operations(Node& node, Value x);

/// Takes TFLite's names, such as "RELU6", and TensorFlow's, such as "Relu6".
Value activate(Builder& builder, Value x, std::string name);

/// A list that nothing was written to has no element type yet. This gives it that of `written`.
Value blank_list_like(Builder& builder, Value blank, const TensorType& written);

/// `points` as rows of `data`. One that lies outside fails the run, or has the row -1 if
/// "bad_indices_policy" allows it.
compose::FlatPoints read_points(Node& node, Value data, Value points);

/// Those of a reduction, normalized and each once.
Ints reduced_axes(Node& node);

/// One axis of a resize, with 1 for the corner that its two sizes lose where corners are aligned.
struct ResizedAxis {
  Dim from;
  Dim to;
  Formula corner;
  bool has_half_pixels = false;

  /// Where each result lies on the input, counted from its edge. It is float32, as in TensorFlow:
  /// its rounding decides which pixel is the nearest.
  compose::Term positions(Builder& builder) const;
};

/// The height and the width.
std::array<ResizedAxis, 2> read_resized_axes(Node& node);

/// Reads "data_format".
bool has_channels_first(Node& node);

}  // namespace nncc::tensorflow
