#pragma once

#include "compiler/ir/graph.h"
#include "frontends/import_options.h"

namespace nncc {

/// Has the inputs that `options.images` names take interleaved 8-bit pixels.
Graph take_pixels(const Graph& graph, const ImportOptions& options);

}  // namespace nncc
