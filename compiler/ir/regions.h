#pragma once

#include <map>
#include <optional>
#include <vector>

#include "compiler/ir/graph.h"

namespace nncc {

/// The body of a loop, or else what runs only if `when` is 1.
struct Scope {
  std::optional<Value> loop;
  Formula when = 1;

  bool operator==(const Scope&) const = default;
};

/// The scopes around a node, outermost first.
using Place = std::vector<Scope>;

inline Place inside(Place place, Scope scope) {
  place.push_back(std::move(scope));
  return place;
}

/// What nodes depend on, with the nodes that define their symbols.
class Dependence {
 public:
  /// Throws a UserError if a symbol is defined twice, or read before that.
  explicit Dependence(const Graph& graph);

  /// The Measure and Loop nodes whose symbols the attributes of a node read.
  Values symbols_read_by(const Node& node) const;
  /// The last node that defines one of `symbols`; its id is -1 if the inputs decide them all.
  Value last_definition(const Symbols& symbols) const;
  Value last_definition(const Formula& formula) const;
  /// The Loop nodes from whose iterations a value differs, in order.
  const Values& loops_of(Value value) const { return loops_[value.id]; }

 private:
  std::map<std::string, Value> definitions_;
  std::vector<Values> loops_;
};

/// When each node runs: in as few loops, and under as many conditions, as it can.
class Regions : public Dependence {
 public:
  /// Throws a UserError if a value leaves its loop.
  explicit Regions(const Graph& graph);

  const Place& place_of(Value value) const { return places_[value.id]; }
  /// The nodes whose innermost loop is `loop`, or that have none, in order. An inner loop runs as a
  /// whole where its EndLoop stands.
  const Values& body_of(std::optional<Value> loop) const;

 private:
  void note_use(Value value, const Place& place);
  void note_uses_by(Value value, const Node& node);
  void hoist(Value value, Place& place) const;

  std::vector<Place> places_;
  std::vector<bool> is_used_;
  std::map<std::optional<Value>, Values> bodies_;
};

/// Throws a UserError unless symbols, loops and state fit together.
void check_structure(const Graph& graph);

}  // namespace nncc
