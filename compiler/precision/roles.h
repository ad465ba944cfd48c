#pragma once

#include <vector>

#include "compiler/ir/graph.h"

/// What the floats of a graph are for, as far as that decides whether float16 is safe for them.
namespace nncc {

/// The right operand of a product, or the table of a lookup.
std::optional<Value> weights_of(const Node& node);

/// The constant that `value` is, or that it is widened from. Null if there is none.
const Tensor* constant_behind(const Graph& graph, Value value);

/// A product of float32 that is a layer of the network, as opposed to a filter, an outer product or
/// a change of coordinates.
bool is_layer(const Graph& graph, const Node& node);

struct Role {
  /// It comes from a layer, and leads to one. What comes before the first or after the last is
  /// cheap, and often holds coordinates, times or raw samples.
  bool follows_layer = false;
  bool precedes_layer = false;
  /// It may have had -inf or the lowest float added to it, as the scores of an attention do.
  bool is_masked = false;
  /// It goes into a root, a quotient, an angle or an index, which would magnify its rounding. So do
  /// the squares that a spelled-out normalization adds up, which would also overflow.
  bool is_delicate = false;

  bool may_be_narrow() const {
    return follows_layer && precedes_layer && !is_masked && !is_delicate;
  }
};

/// By node.
std::vector<Role> find_roles(const Graph& graph);

}  // namespace nncc
