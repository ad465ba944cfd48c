#include <map>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace nncc {
namespace {

/// A product with one constant matrix, and perhaps a bias.
struct Projection {
  Value product;
  std::optional<Value> bias;
  Value result;
};

/// Not if a pointwise operator follows, which would lose its place in the product's kernel.
std::optional<Projection> projection_at(const Graph& graph, const Uses& uses, Value value) {
  const Node& node = graph[value];
  const Tensor* weights =
      node.as<op::MatMul>() != nullptr ? graph.constant(node.inputs[1]) : nullptr;
  if (weights == nullptr || weights->dtype() != node.type.dtype ||
      weights->count() != product(std::span(weights->sizes()).last(2)))
    return std::nullopt;
  Projection projection{value, std::nullopt, value};
  if (const std::optional<Value> next = uses.only_consumer(value);
      next && graph[*next].applies(ScalarOp::Add)) {
    const Tensor* bias = graph.constant(graph[*next].inputs[1]);
    const int64_t columns = weights->sizes().back();
    if (bias != nullptr && bias->count() == columns && bias->sizes().back() == columns)
      projection = {value, graph[*next].inputs[1], *next};
  }
  for (const Value consumer : uses.consumers(projection.result)) {
    if (is_pointwise(graph[consumer].op)) return std::nullopt;
  }
  return uses.is_root(projection.result) ? std::nullopt : std::optional(projection);
}

Value merge(Rewriter& rewriter, const Graph& graph, const std::vector<Projection>& siblings) {
  Builder& builder = rewriter.builder();
  const Node& first = graph[siblings[0].product];
  const int64_t last = first.type.rank() - 1;
  Values nodes;
  Values weights;
  Values biases;
  for (const auto& [product, bias, result] : siblings) {
    nodes.insert(nodes.end(), {product, result});
    weights.push_back(builder.constant(*graph.constant(graph[product].inputs[1])));
    biases.push_back(
        builder.broadcast(bias ? builder.reshape(builder.constant(*graph.constant(*bias)),
                                                 {graph[product].type.shape[last]})
                               : builder.scalar(weights[0], 0),
                          {graph[product].type.shape[last]}));
  }
  rewriter.attribute_to(nodes);
  const Value all =
      builder.add(op::MatMul{}, {rewriter.mapped(first.inputs[0]), builder.concat(weights, last)});
  return builder.apply(ScalarOp::Add, {all, builder.concat(biases, 0)});
}

}  // namespace

Graph merge_projections(const Graph& graph) {
  const Uses uses(graph);
  std::map<Value, std::vector<Projection>> by_source;
  std::map<Value, Value> source_of;
  for (Value value{0}; value.id < graph.size(); ++value.id) {
    if (const std::optional<Projection> projection = projection_at(graph, uses, value)) {
      by_source[graph[value].inputs[0]].push_back(*projection);
      source_of[projection->result] = graph[value].inputs[0];
    }
  }
  // More than these are the keys and values of many layers, which need not be alive at once.
  constexpr size_t kMostMerged = 3;
  std::map<Value, Value> merged;
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    if (!source_of.contains(old)) return std::nullopt;
    const Value source = source_of.at(old);
    const std::vector<Projection>& siblings = by_source.at(source);
    if (siblings.size() < 2 || siblings.size() > kMostMerged) return std::nullopt;
    if (!merged.contains(source)) merged[source] = merge(rewriter, graph, siblings);
    int64_t start = 0;
    for (auto sibling = siblings.begin(); sibling->result != old; ++sibling)
      start += graph[sibling->result].type.shape.back().value();
    const TensorType& type = graph[old].type;
    return rewriter.builder().slice(merged.at(source), type.rank() - 1, start, type.shape.back());
  });
}

}  // namespace nncc
