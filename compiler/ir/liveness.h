#pragma once

#include "compiler/ir/graph.h"

namespace nncc {

/// Without the nodes that no output or check needs, and the checks within loops that are not
/// needed. Inputs always stay.
Graph without_dead_nodes(Graph graph);

}  // namespace nncc
