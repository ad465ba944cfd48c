#include <algorithm>

#include "compiler/ir/regions.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace nncc {
namespace {

/// Rows that a loop takes from a sequence that is there before it.
struct Step {
  Value sequence;
  int64_t axis = 0;
  Formula position;
};

std::optional<Step> step_at(const Graph& graph, const Dependence& dependence, Value rows) {
  const Node& reshaped = graph[rows];
  const Node& node = reshaped.as<op::Reshape>() != nullptr ? graph[reshaped.inputs[0]] : reshaped;
  const auto* slice = node.as<op::Slice>();
  if (slice == nullptr || node.type.shape.back() != reshaped.type.shape.back() ||
      dependence.loops_of(node.inputs[0]) == dependence.loops_of(rows))
    return std::nullopt;
  const Shape& whole = graph[node.inputs[0]].type.shape;
  const int64_t axis = std::ranges::mismatch(whole, slice->shape).in1 - whole.begin();
  if (axis >= std::ssize(whole) - 1) return std::nullopt;
  op::Slice plain{Formulas(whole.size(), 0), Ints(whole.size(), 1), whole};
  plain.starts[axis] = slice->starts[axis];
  plain.shape[axis] = 1;
  if (slice->starts != plain.starts || slice->steps != plain.steps || slice->shape != plain.shape)
    return std::nullopt;
  return Step{node.inputs[0], axis, slice->starts[axis]};
}

}  // namespace

Graph hoist_input_products(const Graph& graph) {
  const Dependence dependence(graph);
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    const Node& node = graph[old];
    if (node.as<op::MatMul>() == nullptr || node.type.rank() != 2 ||
        graph.constant(node.inputs[1]) == nullptr || dependence.loops_of(old).empty())
      return std::nullopt;
    // TensorFlow's cells multiply the input and the state side by side.
    const Node& left = graph[node.inputs[0]];
    const auto* concat = left.as<op::Concat>();
    const Values parts =
        concat != nullptr && concat->axis == 1 ? left.inputs : Values{node.inputs[0]};
    const auto step_of = [&](Value part) { return step_at(graph, dependence, part); };
    if (std::ranges::none_of(parts, [&](Value part) { return step_of(part).has_value(); }))
      return std::nullopt;
    Builder& builder = rewriter.builder();
    std::optional<Value> sum;
    Dim start = 0;
    for (const Value part : parts) {
      const Dim& depth = graph[part].type.shape[1];
      const Value weights = builder.slice(rewriter.mapped(node.inputs[1]), 0, start, depth);
      start = start + depth;
      const std::optional<Step> step = step_of(part);
      Value product = builder.matmul(rewriter.mapped(step ? step->sequence : part), weights);
      if (step)
        product =
            builder.reshape(builder.slice(product, step->axis, step->position, 1), node.type.shape);
      sum = sum ? builder.apply(ScalarOp::Add, {*sum, product}) : product;
    }
    return sum;
  });
}

}  // namespace nncc
