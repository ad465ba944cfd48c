#pragma once

#include <chrono>
#include <functional>

#include "compiler/ir/graph.h"

namespace nncc {

using PassObserver = std::function<void(std::string_view pass, const Graph& result,
                                        std::chrono::duration<double> time)>;

/// Runs all passes on an imported graph, and verifies the result of each.
Graph optimize(Graph graph, const PassObserver& observe = nullptr);

}  // namespace nncc
