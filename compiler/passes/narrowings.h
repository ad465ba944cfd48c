#pragma once

#include "compiler/precision/choice.h"

namespace nncc {

/// Gives each node the types that its narrowing says, and converts between them.
Graph apply_narrowings(const Graph& graph, std::span<const Narrowing> narrowings);

}  // namespace nncc
