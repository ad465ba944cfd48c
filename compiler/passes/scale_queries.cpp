#include <algorithm>
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace nncc {
namespace {

/// Whether it is only a view of an input or of a concat, so that no kernel could scale it for free.
bool is_cache(const Graph& graph, Value value) {
  constexpr int kMostViews = 8;
  for (int views = 0; views < kMostViews; ++views) {
    const Node& node = graph[value];
    if (node.as<op::Transpose>() == nullptr && node.as<op::Reshape>() == nullptr &&
        node.as<op::Broadcast>() == nullptr && node.as<op::Expect>() == nullptr)
      break;
    value = node.inputs[0];
  }
  return graph[value].as<op::Input>() != nullptr || graph[value].as<op::Concat>() != nullptr;
}

}  // namespace

Graph scale_queries(const Graph& graph) {
  if (std::ranges::none_of(graph.outputs,
                           [](const Output& output) { return output.feeds.has_value(); }))
    return graph;
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    const Node& node = graph[old];
    if (node.as<op::MatMul>() == nullptr || node.type.dtype != DType::Float32) return std::nullopt;
    const Node& keys = graph[node.inputs[1]];
    const Tensor* scale =
        keys.applies(ScalarOp::Multiply) ? graph.constant(keys.inputs[1]) : nullptr;
    // Such a scale cannot make the queries overflow, or vanish.
    constexpr double kLeastScale = 1e-3;
    if (scale == nullptr || scale->count() != 1 || !is_cache(graph, keys.inputs[0]) ||
        std::clamp(scale->reals()[0], kLeastScale, 1.0) != scale->reals()[0])
      return std::nullopt;
    Builder& builder = rewriter.builder();
    const Value queries =
        builder.apply(ScalarOp::Multiply, rewriter.mapped(node.inputs[0]), scale->reals()[0]);
    return builder.add(node.op, {queries, rewriter.mapped(keys.inputs[0])});
  });
}

}  // namespace nncc
