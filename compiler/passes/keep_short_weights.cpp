#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "compiler/precision/fit.h"
#include "compiler/precision/roles.h"

namespace nncc {

// Importers widen a model's float16 weights, so that every pass sees plain constants. Going by
// their values finds them again, whatever frontend and passes they have been through.
Graph keep_short_weights(const Graph& graph) {
  const Uses uses(graph);
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    const auto takes_as_weights = [&](Value reader) { return weights_of(graph[reader]) == old; };
    const Tensor* constant = graph.constant(old);
    if (constant == nullptr || uses.is_root(old) ||
        !std::ranges::all_of(uses.consumers(old), takes_as_weights) ||
        !is_worth_keeping_short(*constant))
      return std::nullopt;
    Builder& builder = rewriter.builder();
    return builder.add(op::Widen{}, {builder.add(op::Narrow{}, {builder.constant(*constant)})});
  });
}

}  // namespace nncc
