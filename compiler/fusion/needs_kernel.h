#pragma once

#include "compiler/ir/graph.h"

namespace nncc {

/// False for leaves, control flow and what a view can express: reshapes, transposes, slices and the
/// like.
bool needs_kernel(const Node& node);

}  // namespace nncc
