#pragma once

#include "compiler/quantization/arithmetic.h"

namespace nncc::quantization {

/// The nodes of a graph as they are rebuilt: as what they were, and as integers where those are
/// known. A float that follows from quantized weights alone is made only if something asks for it.
class Knowledge {
 public:
  Knowledge(const Graph& graph, Builder& builder) : graph_(graph), builder_(builder) {}

  /// For each node in turn. `replacement` is its new value, if the caller has made one.
  void add(Value old, std::optional<Value> replacement = std::nullopt);

  Value value(Value old);
  const std::optional<Stored>& stored(Value old) const { return facts_[old.id].stored; }
  /// The same, if they have 8 bits and one encoding.
  std::optional<Stored> bytes(Value old) const;
  /// Of a product of stored operands, with its bias if it has one.
  const std::optional<Sums>& sums(Value old) const { return facts_[old.id].sums; }

 private:
  struct Facts {
    std::optional<Value> value;
    std::optional<Stored> stored;
    std::optional<Sums> sums;
    bool is_weight = false;
  };

  Value rebuild(Value old);
  std::optional<Stored> find_stored(const Node& node);
  std::optional<Stored> move(const Node& node, const Stored& source);
  std::optional<Stored> join(const Node& node);
  std::optional<Sums> find_sums(const Node& node);
  std::optional<Sums> add_bias(Sums sums, Value bias);
  std::optional<Value> multiply_by_integers(const Node& node);

  const Graph& graph_;
  Builder& builder_;
  std::vector<Facts> facts_;
};

/// Whether its result is made of elements of its first operand, each picked by its place or as the
/// largest. Such an operator may as well work on the integers.
bool only_selects(const Node& node);

}  // namespace nncc::quantization
