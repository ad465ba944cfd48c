#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace nncc {
namespace {

void prepend(Ints& values, int64_t value) { values.insert(values.begin(), value); }

void raise(op::Window& window) {
  prepend(window.strides, 1);
  prepend(window.dilations, 1);
  prepend(window.pads_before, 0);
  prepend(window.pads_after, 0);
}

}  // namespace

Graph raise_windows_to_2d(const Graph& graph) {
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    if (graph[old].type.rank() != 3) return std::nullopt;
    Builder& builder = rewriter.builder();
    Values inputs = rewriter.mapped_inputs(old);
    Op raised = graph[old].op;
    if (auto* conv = std::get_if<op::Conv>(&raised)) {
      raise(conv->window);
      inputs[1] = builder.raise_rank(inputs[1], 4);
    } else if (auto* pool = std::get_if<op::Pool>(&raised)) {
      raise(pool->window);
      prepend(pool->kernel, 1);
      prepend(pool->overhang, 0);
    } else {
      return std::nullopt;
    }
    const Shape shape = builder.shape(inputs[0]);
    inputs[0] = builder.reshape(inputs[0], {shape[0], 1, shape[1], shape[2]});
    return builder.reshape(builder.add(raised, inputs), graph[old].type.shape);
  });
}

}  // namespace nncc
