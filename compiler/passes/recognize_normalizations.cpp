#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace nncc {
namespace {

using enum ScalarOp;
using Match = std::optional<Value>;

std::optional<double> number_in(const Graph& graph, Value value) {
  const Tensor* constant = graph.constant(value);
  return constant != nullptr && constant->count() == 1 ? std::optional(constant->reals()[0])
                                                       : std::nullopt;
}

/// x, if `value` is `op`(x, `right`).
Match left_of(const Graph& graph, Value value, ScalarOp op, double right) {
  const Node& node = graph[value];
  return node.applies(op) && number_in(graph, node.inputs[1]) == right ? Match(node.inputs[0])
                                                                       : std::nullopt;
}

/// x, if `value` is its mean over the last axis, which has `size`.
Match averaged(const Graph& graph, Value value, double size) {
  Match sum = left_of(graph, value, Divide, size);
  if (!sum) sum = left_of(graph, value, Multiply, 1 / size);
  if (!sum) return std::nullopt;
  const auto* reduce = graph[*sum].as<op::Reduce>();
  if (reduce == nullptr || reduce->combine != Add ||
      reduce->axes != Ints{graph[value].type.rank() - 1})
    return std::nullopt;
  return graph[*sum].inputs[0];
}

/// x, if `value` is one over its root.
Match under_inverse_root(const Graph& graph, Value value) {
  const Node& node = graph[value];
  if (node.applies(Divide) && number_in(graph, node.inputs[0]) == 1 &&
      graph[node.inputs[1]].applies(Sqrt))
    return graph[node.inputs[1]].inputs[0];
  return left_of(graph, value, Power, -0.5);
}

/// epsilon, if `value` is that plus the mean square of `x`.
std::optional<double> epsilon_in(const Graph& graph, Value value, Value x, double size) {
  const Node& sum = graph[value];
  for (size_t side = 0; side < 2 && sum.applies(Add); ++side) {
    const Match squares = averaged(graph, sum.inputs[side], size);
    if (!squares) continue;
    const Node& square = graph[*squares];
    if (left_of(graph, *squares, Power, 2) == x ||
        (square.applies(Multiply) && square.inputs == Values{x, x}))
      return number_in(graph, sum.inputs[1 - side]);
  }
  return std::nullopt;
}

Match recognize(Rewriter& rewriter, const Graph& graph, Value old, Value x, Match radicand) {
  const TensorType& type = graph[old].type;
  if (!radicand || type.rank() == 0 || graph[x].type != type || !type.shape.back().is_constant())
    return std::nullopt;
  const auto size = static_cast<double>(type.shape.back().value());
  const std::optional<double> epsilon = epsilon_in(graph, *radicand, x, size);
  if (!epsilon) return std::nullopt;
  const Values& parts = graph[x].inputs;
  const bool centres = graph[x].applies(Subtract) && averaged(graph, parts[1], size) == parts[0];
  rewriter.attribute_to({x, *radicand, old});
  return rewriter.builder().add(op::Normalize{*epsilon, centres},
                                {rewriter.mapped(centres ? parts[0] : x)});
}

}  // namespace

Graph recognize_normalizations(const Graph& graph) {
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> Match {
    const Node& node = graph[old];
    if (node.applies(Divide) && graph[node.inputs[1]].applies(Sqrt))
      return recognize(rewriter, graph, old, node.inputs[0], graph[node.inputs[1]].inputs[0]);
    for (size_t side = 0; side < 2 && node.applies(Multiply); ++side) {
      if (const Match result = recognize(rewriter, graph, old, node.inputs[side],
                                         under_inverse_root(graph, node.inputs[1 - side])))
        return result;
    }
    return std::nullopt;
  });
}

}  // namespace nncc
