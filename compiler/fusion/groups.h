#pragma once

#include <map>

#include "compiler/ir/regions.h"

namespace nncc {

/// The nodes that one kernel computes: at most one anchor, and pointwise nodes of its shape.
/// Only the last node's result is needed outside the group.
struct FusionGroup {
  std::optional<Value> anchor;
  /// In graph order, the anchor included.
  Values nodes;
  /// Such a group has no product as its anchor; see denormals.h.
  bool needs_denormals = false;
};

/// Puts every node that needs a kernel into a group. Groups are keyed by their last node.
std::map<Value, FusionGroup> fuse(const Graph& graph, const Regions& regions);

/// What a group computes, and the values that are its operands: first the anchor's, in order.
struct FusedComputation {
  te::Computation computation;
  Values operands;
};

FusedComputation lower_group(const Graph& graph, const FusionGroup& group);

}  // namespace nncc
