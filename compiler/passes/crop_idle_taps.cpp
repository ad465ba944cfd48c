#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace nncc {

Graph crop_idle_taps(const Graph& graph) {
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    const Node& node = graph[old];
    if (node.as<op::Conv>() == nullptr || graph.constant(node.inputs[1]) == nullptr)
      return std::nullopt;
    Builder& builder = rewriter.builder();
    op::Conv conv = *node.as<op::Conv>();
    op::Window& window = conv.window;
    Values inputs = rewriter.mapped_inputs(old);
    for (int64_t axis = 0; axis < window.rank(); ++axis) {
      const int64_t taps = builder.sizes(inputs[1])[axis];
      const int64_t dilation = window.dilations[axis];
      // Such taps are still on the padding when the window has gone all of its way.
      const int64_t travel = (node.type.shape[axis + 1].highest() - 1) * window.strides[axis];
      const auto idle = [&](int64_t pad) {
        return std::min(ceil_div(std::max<int64_t>(pad - travel, 0), dilation), pad / dilation);
      };
      const int64_t first = idle(window.pads_before[axis]);
      const int64_t last =
          idle(std::max<int64_t>(window.pads_after[axis] - window.strides[axis] + 1, 0));
      if (first + last == 0 || first + last >= taps) continue;
      inputs[1] = builder.slice(inputs[1], axis, first, taps - first - last);
      window.pads_before[axis] -= first * dilation;
      window.pads_after[axis] -= last * dilation;
      if (taps - first - last == 1) window.dilations[axis] = 1;
    }
    return builder.add(conv, inputs);
  });
}

}  // namespace nncc
