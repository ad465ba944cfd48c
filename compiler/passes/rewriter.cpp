#include "compiler/passes/rewriter.h"

#include "support/budget.h"

namespace nncc {

Graph Rewriter::run(const Graph& graph, const Rule& rule) {
  // A rule may make a node or two for each of 64 pieces.
  constexpr int64_t kBytesPerNode = 64;
  const Budget budget(graph.constant_bytes() + kBytesPerNode * graph.size());
  Rewriter rewriter(graph);
  Builder& builder = rewriter.builder_;
  for (Value old{0}; old.id < graph.size(); ++old.id) {
    rewriter.attribute_to({old});
    const std::optional<Value> replaced = rule(rewriter, old);
    const Value value =
        replaced ? *replaced : builder.add(graph[old].op, rewriter.mapped_inputs(old));
    ensure(builder.type(value) == graph[old].type, "a rewrite changed a type");
    rewriter.mapped_.push_back(value);
  }
  for (Output output : graph.outputs) {
    output.value = rewriter.mapped(output.value);
    builder.output(std::move(output));
  }
  for (const Check& check : graph.checks)
    builder.check(rewriter.mapped(check.condition), check.message);
  return std::move(builder).finish();
}

Values Rewriter::mapped_inputs(Value old) const {
  Values inputs;
  for (const Value input : graph_[old].inputs) inputs.push_back(mapped(input));
  return inputs;
}

void Rewriter::attribute_to(const Values& old) {
  std::vector<std::string> sources;
  for (const Value value : old) merge_sources(sources, graph_[value].sources);
  builder_.set_sources(std::move(sources));
}

}  // namespace nncc
