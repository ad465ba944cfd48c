#include "compiler/passes/narrowings.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/recipes.h"
#include "compiler/passes/rewriter.h"

namespace nncc {

Graph quantize(const Graph& graph, const quantizer::Recipe& recipe, const PassTarget& target) {
  // A matmul of bytes is a convolution between reshapes, which its epilogue has to cross.
  const Graph bytes = hoist_pointwise(apply_recipe(graph, recipe));
  return recipe.allows_halves ? apply_narrowings(bytes, choose_narrowings(bytes, target, {}))
                              : bytes;
}

Graph round_block_inputs(const Graph& graph, const PassSettings& settings) {
  if (settings.precision != DType::Int8) return graph;
  const auto has_blocks = [](const Node& node) { return node.as<op::BlockMatMul>() != nullptr; };
  if (std::ranges::none_of(graph.nodes, has_blocks)) {
    if (settings.find_recipe) return graph;
    throw UserError(
        "--precision=int8 needs sample inputs, to find the ranges of the model's values",
        "--calibration FOLDER, with about 100 pictures, or .npy or .npz files; or, for the matrix "
        "products of a transformer, --weight-type=int8");
  }
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    const auto* product = graph[old].as<op::BlockMatMul>();
    if (product == nullptr) return std::nullopt;
    return rewriter.builder().add(op::BlockMatMul{product->bits, /*rounds_input=*/true},
                                  rewriter.mapped_inputs(old));
  });
}

Graph quantize_layers(const Graph& graph, const PassSettings& settings) {
  if (settings.precision != DType::Int8 || !settings.find_recipe) return graph;
  return quantize(graph, settings.find_recipe(graph), settings.target);
}

}  // namespace nncc
