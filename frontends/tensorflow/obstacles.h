#pragma once

#include "frontends/tensorflow/network.h"

namespace nncc::tensorflow {

/// Whether nncc has a way to import the node.
bool is_supported(const SourceNode& node, bool is_lite);

/// How often each operator occurs that nncc lacks, among those that compute the `needed` edges.
std::map<std::string, int64_t> count_unsupported(const Network& network,
                                                 const std::vector<Edge>& needed);

/// Throws a UserError if an optimizer still updates variables that have no values. Such a graph's
/// unconsumed results say nothing about the model.
void check_not_for_training(const Network& network);

/// Throws a UserError for what no flag about sizes can mend: missing weights, quantization,
/// operators that nncc lacks, or state. One error has all the operators. `assignments` are the
/// nodes that run with the `needed` edges and change a variable.
void check_for_obstacles(const Network& network, const std::vector<Edge>& needed,
                         const Ints& assignments);

}  // namespace nncc::tensorflow
