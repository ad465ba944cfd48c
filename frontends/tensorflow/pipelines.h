#pragma once

#include "frontends/tensorflow/network.h"

/// Where a graph's input pipeline ends, and where its inference does.
namespace nncc::tensorflow {

/// Queues, iterators, decoders and parsers: numbers leave them, but none of them is compiled.
bool is_pipeline_end(const SourceNode& node);

/// What such a node's output is known to be. Needs the graph's constants and attributes.
DeclaredTensor describe_pipeline_output(const Network& network, Edge edge);

/// Results that depend on an input or a cut and that nothing else takes, but for those of training,
/// saving, summaries and queue handling. If there are none, what a loss is computed from.
std::vector<Edge> find_inference_outputs(const Network& network, const std::vector<Edge>& cuts);

}  // namespace nncc::tensorflow
