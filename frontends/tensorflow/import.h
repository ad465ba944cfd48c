#pragma once

#include "compiler/ir/graph.h"
#include "frontends/summary.h"
#include "frontends/tensorflow/network.h"

namespace nncc::tensorflow {

ModelSummary summarize_network(const Network& network, const ImportOptions& options);
Graph import_network(const Network& network, const ImportOptions& options);

}  // namespace nncc::tensorflow
