#pragma once

#include <map>

#include "compiler/ir/regions.h"

namespace nncc {

/// How much one kernel may compute.
enum class Joining : uint8_t {
  Any,        ///< Also all of an attention, or a convolution and the conversion of its pixels.
  Epilogues,  ///< An anchor and the pointwise nodes after it.
  None,       ///< One node, so that every value can be looked at.
};

/// The nodes that one kernel computes: at most one anchor, and pointwise nodes of its shape.
/// Only the last node's result is needed outside the group.
struct FusionGroup {
  std::optional<Value> anchor;
  /// In graph order, the anchor included.
  Values nodes;
  /// Such a group has no product as its anchor; see denormals.h.
  bool needs_denormals = false;
  /// It computes in float16, or narrows to it.
  bool can_overflow = false;
  /// Those of its inputs that are in no group: it widens their operands itself, as it loads them.
  Values widened;
};

/// Puts every node that needs a kernel into a group. Groups are keyed by their last node. A Widen,
/// or a cast of bytes to int32 that several groups read, gets one only if it has to be in memory.
std::map<Value, FusionGroup> fuse(const Graph& graph, const Regions& regions,
                                  Joining joining = Joining::Any);

/// What the kernel of `group` loads when it reads `input`.
Value stored_form(const Graph& graph, const FusionGroup& group, Value input);

/// What a group computes, and the values that are its operands: first the anchor's, in order.
struct FusedComputation {
  te::Computation computation;
  Values operands;
};

FusedComputation lower_group(const Graph& graph, const FusionGroup& group);

}  // namespace nncc
