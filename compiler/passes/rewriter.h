#pragma once

#include <functional>

#include "compiler/ir/builder.h"

namespace nncc {

/// Builds a graph anew, node by node. The builder folds constants and merges duplicates on the
/// way, and drops whatever a rule left unused.
class Rewriter {
 public:
  /// Returns the new value for an old node, or nothing to have it copied.
  using Rule = std::function<std::optional<Value>(Rewriter&, Value old)>;

  static Graph run(const Graph& graph, const Rule& rule);

  Builder& builder() { return builder_; }
  Value mapped(Value old) const { return mapped_.at(old.id); }
  Values mapped_inputs(Value old) const;
  /// Attributes the nodes built from now on to the sources of `old` nodes.
  void attribute_to(const Values& old);

 private:
  explicit Rewriter(const Graph& graph) : graph_(graph) {}

  const Graph& graph_;
  Builder builder_;
  Values mapped_;
};

}  // namespace nncc
