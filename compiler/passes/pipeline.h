#pragma once

#include <chrono>
#include <functional>

#include "compiler/ir/graph.h"
#include "compiler/passes/settings.h"

namespace nncc {

/// The name of the pass that applies PassSettings::weight_type.
constexpr std::string_view kWeightTypePass = "narrow_weights";

struct PassReport {
  std::string_view pass;
  const Graph& before;
  const Graph& after;
  std::chrono::duration<double> time;
};

using PassObserver = std::function<void(const PassReport&)>;

/// In the order in which they run.
std::vector<std::string> pass_names();

/// Runs the first stage on what a frontend has built. Its result is what the model means: the
/// inputs that a caller gives, and the values that `verify` expects.
Graph finish_import(Graph graph, const PassSettings& settings, const PassObserver& observe = {});

/// Runs the other stages on an imported graph.
Graph optimize(Graph graph, const PassSettings& settings = {}, const PassObserver& observe = {});

}  // namespace nncc
