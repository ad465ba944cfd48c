#include "compiler/ir/liveness.h"

#include <algorithm>

#include "compiler/ir/regions.h"

namespace nncc {
namespace {

class Liveness {
 public:
  explicit Liveness(const Graph& graph) : graph_(graph), dependence_(graph), live_(graph.size()) {
    for (Value value{0}; value.id < graph.size(); ++value.id) {
      if (graph[value].as<op::Input>() != nullptr) mark(value);
      if (graph[value].as<op::EndLoop>() != nullptr) ends_[graph[value].inputs[0]] = value;
    }
    for (const Output& output : graph.outputs) mark(output.value);
    // A check may keep a loop alive, which has checks of its own.
    for (size_t before = 0; before != marked_;) {
      before = marked_;
      for (const Check& check : graph.checks) {
        if (runs(check)) mark(check.condition);
      }
    }
  }

  bool operator[](Value value) const { return live_[value.id]; }

  bool runs(const Check& check) const {
    return std::ranges::all_of(dependence_.loops_of(check.condition), [&](Value loop) {
      return ends_.contains(loop) && live_[ends_.at(loop).id];
    });
  }

 private:
  void mark(Value first) {
    for (Values pending = {first}; !pending.empty();) {
      const Value value = pending.back();
      pending.pop_back();
      if (live_[value.id]) continue;
      live_[value.id] = true;
      ++marked_;
      for (const Values& more :
           {needs_of(graph_[value]), dependence_.symbols_read_by(graph_[value])})
        pending.insert(pending.end(), more.begin(), more.end());
    }
  }

  /// An EndLoop needs only the operands that its results and its carried values need.
  Values needs_of(const Node& node) const {
    if (node.as<op::EndLoop>() != nullptr) return {node.inputs[0]};
    Values needs = node.inputs;
    const auto need = [&](Value end, int64_t index) {
      const auto* attributes = graph_[end].as<op::EndLoop>();
      const Values& operands = graph_[end].inputs;
      require(attributes != nullptr && index >= 0 && index < std::ssize(operands) &&
                  attributes->operand_of(index) < std::ssize(operands),
              "a loop has no value {}", index);
      needs.push_back(operands[attributes->operand_of(index)]);
      if (index < attributes->carried) needs.push_back(operands[1 + index]);
    };
    if (const auto* result = node.as<op::LoopResult>()) need(node.inputs[0], result->index);
    if (const auto* carried = node.as<op::Carried>()) {
      require(ends_.contains(node.inputs[0]), "a loop has no end");
      need(ends_.at(node.inputs[0]), carried->index);
    }
    return needs;
  }

  const Graph& graph_;
  const Dependence dependence_;
  /// By Loop.
  std::map<Value, Value> ends_;
  std::vector<bool> live_;
  size_t marked_ = 0;
};

/// Has the Loop stand in for the operands of an EndLoop that nothing needs.
void drop_dead_operands(Node& end, int64_t carried, const Liveness& live) {
  Values& operands = end.inputs;
  for (int64_t i = std::ssize(operands) - 1; i >= 1; --i) {
    const bool is_next = i > carried && i <= 2 * carried;
    if (!live[operands[is_next ? i - carried : i]]) operands[i] = operands[0];
  }
}

}  // namespace

Graph without_dead_nodes(Graph graph) {
  const Liveness live(graph);
  Graph result{.outputs = graph.outputs};
  std::ranges::copy_if(graph.checks, std::back_inserter(result.checks),
                       [&](const Check& check) { return live.runs(check); });
  Values renumbered(graph.size());
  for (Value value{0}; value.id < graph.size(); ++value.id) {
    if (!live[value]) continue;
    Node& node = graph.nodes[value.id];
    if (const auto* end = node.as<op::EndLoop>()) drop_dead_operands(node, end->carried, live);
    for (Value& input : node.inputs) input = renumbered[input.id];
    renumbered[value.id] = {result.size()};
    result.nodes.push_back(std::move(node));
  }
  for (Output& output : result.outputs) output.value = renumbered[output.value.id];
  for (Check& check : result.checks) check.condition = renumbered[check.condition.id];
  return result;
}

}  // namespace nncc
