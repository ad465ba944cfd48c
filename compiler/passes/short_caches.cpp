#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace nncc {
namespace {

/// The float16 that `node` makes float32, if it does.
std::optional<Value> widened_by(const Graph& graph, const Node& node) {
  const bool widens = node.as<op::Cast>() != nullptr && node.type.dtype == DType::Float32 &&
                      graph[node.inputs[0]].type.dtype == DType::Float16;
  return widens ? std::optional(node.inputs[0]) : std::nullopt;
}

/// `value` as float16, if it is only another view of such a tensor.
std::optional<Value> short_form(Rewriter& rewriter, const Graph& graph, Value value) {
  const Node& node = graph[value];
  if (const std::optional<Value> source = widened_by(graph, node)) return rewriter.mapped(*source);
  if (node.as<op::Transpose>() == nullptr && node.as<op::Reshape>() == nullptr &&
      node.as<op::Expect>() == nullptr)
    return std::nullopt;
  const std::optional<Value> source = short_form(rewriter, graph, node.inputs[0]);
  return source ? std::optional(rewriter.builder().add(node.op, {*source})) : std::nullopt;
}

}  // namespace

Graph append_to_short_caches(const Graph& graph) {
  std::set<Value> caches;
  for (const Output& output : graph.outputs) {
    const Node& next = graph[output.value];
    if (output.feeds && next.as<op::Cast>() != nullptr && next.type.dtype == DType::Float16 &&
        graph[next.inputs[0]].as<op::Concat>() != nullptr &&
        graph[next.inputs[0]].type.dtype == DType::Float32)
      caches.insert(next.inputs[0]);
  }
  if (caches.empty()) return graph;
  std::map<Value, Value> joined;
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    const Node& node = graph[old];
    Builder& builder = rewriter.builder();
    if (node.as<op::Cast>() != nullptr && node.type.dtype == DType::Float16 &&
        caches.contains(node.inputs[0]))
      return joined.at(node.inputs[0]);
    if (!caches.contains(old)) return std::nullopt;
    Values parts;
    for (const Value part : node.inputs) {
      parts.push_back(builder.cast(rewriter.mapped(widened_by(graph, graph[part]).value_or(part)),
                                   DType::Float16));
    }
    joined[old] = builder.add(node.op, parts);
    return builder.cast(joined[old], DType::Float32);
  });
}

Graph read_short_caches(const Graph& graph) {
  if (std::ranges::none_of(graph.outputs, [&](const Output& output) {
        return output.feeds && graph[output.value].type.dtype == DType::Float16;
      }))
    return graph;
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    const Node& node = graph[old];
    if (node.as<op::MatMul>() == nullptr) return std::nullopt;
    const std::optional<Value> right = short_form(rewriter, graph, node.inputs[1]);
    if (!right) return std::nullopt;
    return rewriter.builder().add(node.op, {rewriter.mapped(node.inputs[0]), *right});
  });
}

}  // namespace nncc
