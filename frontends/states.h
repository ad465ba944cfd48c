#pragma once

#include "compiler/ir/graph.h"
#include "frontends/import_options.h"

namespace nncc {

/// Has the outputs that --state names feed their inputs. Throws a UserError unless they fit.
void connect_states(Graph& graph, const ImportOptions& options);

/// Gives random nodes their state, and has each run count itself in that. Drops the state if all
/// those nodes have gone.
Graph connect_random_state(const Graph& graph);

}  // namespace nncc
