#include "compiler/passes/narrowings.h"
#include "compiler/passes/passes.h"

namespace nncc {
Graph narrow_floats(const Graph& graph, const PassSettings& settings) {
  if (settings.precision != DType::Float16) return graph;
  const std::vector<Narrowing> narrowings = choose_narrowings(
      graph, settings.target,
      settings.find_wide_nodes ? settings.find_wide_nodes(graph) : std::set<Value>());
  return apply_narrowings(graph, narrowings);
}

}  // namespace nncc
