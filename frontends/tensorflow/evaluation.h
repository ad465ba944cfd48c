#pragma once

#include "frontends/tensorflow/node.h"

namespace nncc::tensorflow {

/// Imports the nodes that some outputs depend on. A node that cannot be imported is an error only
/// if an output turns out to need it, since a graph may hold anything in a branch that is not
/// taken.
class Evaluation {
 public:
  /// Nothing behind a cut is looked at. A cut has no value while the inputs are being chosen.
  using Cuts = std::map<Edge, std::optional<Value>>;

  /// Throws a UserError on a cycle.
  Evaluation(const Network& network, std::vector<Edge> outputs, Cuts cuts);

  void run(Builder& builder);

  /// The edges that the outputs' values come from, nearest first. Before `run`, all branches count.
  std::vector<Edge> needed() const;
  /// The same without the cuts.
  std::vector<Edge> computed() const;
  /// The nodes that run with the outputs and change a variable.
  Ints assignments() const;
  /// Throws a UserError if an assertion that runs with the outputs is known to fail.
  void check_assertions() const;
  const std::set<std::string>& dropped_checks() const { return traces_.dropped_checks; }
  /// Throws the UserError of the first node that failed on the way.
  Value value_of(Edge edge) const;

 private:
  /// A condition that is known only at run time, and what it must be for a node to run.
  using Guards = std::map<Value, bool>;

  /// Of random numbers. What is computed from them may be constant, as a dropout that keeps all.
  struct Bounds {
    Value low;
    Value high;
  };

  struct Outcome {
    bool is_dead = false;
    /// Of a Switch whose condition is known.
    std::optional<int64_t> dead_output;
    /// Of one whose condition is not.
    std::optional<Value> condition;
    Guards guards;
    /// It follows a Switch whose condition has no value, so its guards are not all known.
    bool may_be_skipped = false;
    Values values;
    std::optional<Bounds> bounds;
    /// Its bounds have met.
    bool is_settled = false;
    std::shared_ptr<const UserError> error;
  };

  void order_nodes();
  Ints prerequisites_of(int64_t node) const;
  bool is_dead(Edge edge) const;
  Guards guards_of(Edge edge) const;
  static Formula holds(const Guards& guards, Builder& builder);
  std::shared_ptr<const UserError> error_of(const SourceNode& node) const;
  void evaluate(const SourceNode& node, Outcome& outcome, Builder& builder);
  void evaluate_switch(const SourceNode& node, Outcome& outcome, Builder& builder) const;
  void evaluate_merge(const SourceNode& node, Outcome& outcome, Builder& builder) const;
  void evaluate_assertion(const SourceNode& node, const Outcome& outcome, Builder& builder);
  void evaluate_bounds(const SourceNode& node, Outcome& outcome, Builder& builder);
  /// `random` stands in for the one input that has bounds.
  Values import(const SourceNode& node, Builder& builder, std::optional<Value> random = {});

  const Network& network_;
  std::vector<Edge> outputs_;
  Cuts cuts_;
  Ints order_;
  std::vector<Outcome> outcomes_;
  Traces traces_;
};

}  // namespace nncc::tensorflow
