#pragma once

#include "compiler/ir/graph.h"
#include "frontends/import_options.h"

namespace nncc {

/// Has the outputs that --state names feed their inputs. Throws a UserError unless they fit.
void connect_states(Graph& graph, const ImportOptions& options);

}  // namespace nncc
