#include "compiler/passes/pipeline.h"

#include "compiler/passes/passes.h"
#include "compiler/quantization/lower.h"

namespace nncc {
namespace {

enum class Stage : uint8_t {
  Import,     ///< Settles what the model computes.
  Canonical,  ///< Brings equal computations to one form, whatever the target.
  Precision,  ///< Narrows types, as far as the user has asked or nothing is lost.
};

struct Pass {
  Stage stage;
  std::string_view name;
  Graph (*run)(const Graph&, const PassSettings&);
};

template <Graph (*kRun)(const Graph&)>
Graph plain(const Graph& graph, const PassSettings& /*settings*/) {
  return kRun(graph);
}

/// Products in blocks take matrices, so reshapes have come between them and what follows.
Graph hoist_into_blocks(const Graph& graph, const PassSettings& settings) {
  return settings.weight_type == WeightType::Float32 ? graph : hoist_pointwise(graph);
}

using enum Stage;

constexpr Pass kPasses[] = {
    // Before the weights become floats.
    {Import, "keep_blocks", plain<keep_blocks>},
    // It decides how results are rounded, and needs each operator as the model has it.
    {Import, "lower_quantization", plain<lower_quantization>},
    {Import, "take_pixels", take_pixels},
    {Import, "append_to_short_caches", plain<append_to_short_caches>},

    // While the axes are as the exporter had them.
    {Canonical, "recognize_normalizations", plain<recognize_normalizations>},
    {Canonical, "drop_empty_masks", plain<drop_empty_masks>},
    {Canonical, "scale_queries", plain<scale_queries>},
    {Canonical, "share_keys", plain<share_keys>},
    // Before anything comes between a slice and its product.
    {Canonical, "hoist_input_products", plain<hoist_input_products>},
    // Early, because the folds below look for direct neighbours.
    {Canonical, "sink_transposes", plain<sink_transposes>},
    {Canonical, "fold_padding", plain<fold_padding>},
    {Canonical, "crop_idle_taps", plain<crop_idle_taps>},
    // Before the decomposition puts data movement between a convolution and its scales.
    {Canonical, "fold_scales", fold_scales},
    // While a transposed convolution is one node.
    {Canonical, "run_along_time", run_along_time},
    {Canonical, "decompose_transposed_convs", plain<decompose_transposed_convs>},
    {Canonical, "bring_windows_to_2d", plain<bring_windows_to_2d>},
    // Late, to cross the reshapes that the passes above have added.
    {Canonical, "hoist_pointwise", plain<hoist_pointwise>},
    // For the scale of the queries, which has only now reached their product.
    {Canonical, "fold_hoisted_scales", fold_scales},
    {Canonical, "merge_projections", plain<merge_projections>},

    {Precision, kWeightTypePass, narrow_weights},
    {Precision, "hoist_into_blocks", hoist_into_blocks},
    {Precision, "round_block_inputs", round_block_inputs},
    {Precision, "quantize_layers", quantize_layers},
    {Precision, "narrow_floats", narrow_floats},
    {Precision, "keep_short_weights", plain<keep_short_weights>},
    {Precision, "read_short_caches", plain<read_short_caches>},
};

Graph run_stages(Stage first, Stage last, Graph graph, const PassSettings& settings,
                 const PassObserver& observe) {
  for (const Pass& pass : kPasses) {
    if (pass.stage < first || pass.stage > last) continue;
    const auto start = std::chrono::steady_clock::now();
    Graph result;
    try {
      result = pass.run(graph, settings);
      verify(result);
    } catch (const InternalError& error) {
      throw InternalError(fmt::format("in pass {}: {}", pass.name, error.what()));
    }
    if (observe) observe({pass.name, graph, result, std::chrono::steady_clock::now() - start});
    graph = std::move(result);
  }
  return graph;
}

}  // namespace

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const Pass& pass : kPasses) names.emplace_back(pass.name);
  return names;
}

Graph finish_import(Graph graph, const PassSettings& settings, const PassObserver& observe) {
  verify(graph);
  return run_stages(Import, Import, std::move(graph), settings, observe);
}

Graph optimize(Graph graph, const PassSettings& settings, const PassObserver& observe) {
  return run_stages(Canonical, Precision, std::move(graph), settings, observe);
}

}  // namespace nncc
