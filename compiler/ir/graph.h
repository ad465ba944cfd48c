#pragma once

#include <string>
#include <vector>

#include "compiler/ir/op.h"

namespace nncc {

/// The result of a node, as the node's position in its graph.
struct Value {
  int64_t id = -1;

  auto operator<=>(const Value&) const = default;
};

using Values = std::vector<Value>;

struct Node {
  Op op;
  Values inputs;
  TensorType type;
  /// The names of the nodes in the user's model that this one stands for.
  std::vector<std::string> sources;

  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&op);
  }
  bool applies(ScalarOp scalar_op) const {
    return as<op::Elementwise>() != nullptr && as<op::Elementwise>()->op == scalar_op;
  }
};

struct Output {
  std::string name;
  Value value;
  /// Only for the caller's information, and not in the text form.
  std::optional<Quantization> quantization;
  /// If it is state: the input that it becomes in the next run. The caller then sees neither.
  std::optional<std::string> feeds;
  /// If its numbers stand for the names of classes, or its last axis runs through classes. They are
  /// not in the text form either.
  std::vector<std::string> labels;
};

/// A rank-0 bool that must be true, or the run fails with `message`.
struct Check {
  std::string message;
  Value condition;
};

/// A network in SSA form. Nodes follow their inputs; Input nodes are in call order.
struct Graph {
  std::vector<Node> nodes;
  std::vector<Output> outputs;
  std::vector<Check> checks;

  const Node& operator[](Value value) const { return nodes.at(value.id); }
  int64_t size() const { return std::ssize(nodes); }
  std::vector<op::Input> inputs() const;
  std::vector<TensorType> types_of(const Values& values) const;
  /// Null unless the value is a constant.
  const Tensor* constant(Value value) const;
  int64_t constant_bytes() const;
  bool is_state(const op::Input& input) const;
  /// The outputs, then the conditions of the checks.
  Values roots() const;
};

/// Who reads each value.
class Uses {
 public:
  explicit Uses(const Graph& graph);

  /// The distinct nodes that have `value` as an input.
  const Values& consumers(Value value) const { return consumers_[value.id]; }
  bool is_root(Value value) const { return is_root_[value.id]; }
  /// The node that alone reads `value`, if there is one and the value is no root.
  std::optional<Value> only_consumer(Value value) const;

 private:
  std::vector<Values> consumers_;
  std::vector<bool> is_root_;
};

/// Appends the names in `more` that `sources` lacks, up to a few hundred.
void merge_sources(std::vector<std::string>& sources, const std::vector<std::string>& more);

/// Throws an InternalError unless the graph is well formed and its types follow from the rules.
void verify(const Graph& graph);

}  // namespace nncc
