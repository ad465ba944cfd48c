#pragma once

#include <set>

#include "compiler/ir/graph.h"
#include "compiler/precision/target.h"

namespace nncc {

/// What becomes of one node of float32.
struct Narrowing {
  /// Its operands and its result are float16.
  bool computes = false;
  /// Its weights or its table are.
  bool has_narrow_weights = false;
  /// Its result is, where it goes to memory.
  bool is_stored = false;
};

/// By node. Nothing about a node of `wide` is narrowed.
std::vector<Narrowing> choose_narrowings(const Graph& graph, const PassTarget& target,
                                         const std::set<Value>& wide);

}  // namespace nncc
