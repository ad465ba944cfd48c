#include "compiler/passes/pipeline.h"

#include "compiler/passes/passes.h"

namespace nncc {
namespace {

struct Pass {
  std::string_view name;
  Graph (*run)(const Graph&);
};

constexpr Pass kPasses[] = {
    // While the axes are as the exporter had them.
    {"recognize_normalizations", recognize_normalizations},
    // Before anything comes between a slice and its product.
    {"hoist_input_products", hoist_input_products},
    // Early, because the folds below look for direct neighbours.
    {"sink_transposes", sink_transposes},
    {"fold_padding", fold_padding},
    {"crop_idle_taps", crop_idle_taps},
    // Before the decomposition puts data movement between a convolution and its scales.
    {"fold_scales", fold_scales},
    {"decompose_transposed_convs", decompose_transposed_convs},
    {"raise_windows_to_2d", raise_windows_to_2d},
    // Late, to cross the reshapes that the passes above have added.
    {"hoist_pointwise", hoist_pointwise},
    // Again, for the scale of the queries, which has only now reached their product.
    {"fold_scales", fold_scales},
    {"merge_projections", merge_projections},
    // Last, since these multiply the nodes.
    {"split_batches", split_batches},
    {"compute_in_strips", compute_in_strips},
};

}  // namespace

Graph optimize(Graph graph, const PassObserver& observe) {
  verify(graph);
  for (const Pass& pass : kPasses) {
    const auto start = std::chrono::steady_clock::now();
    try {
      graph = pass.run(graph);
      verify(graph);
    } catch (const InternalError& error) {
      throw InternalError(fmt::format("in pass {}: {}", pass.name, error.what()));
    }
    if (observe) observe(pass.name, graph, std::chrono::steady_clock::now() - start);
  }
  return graph;
}

}  // namespace nncc
