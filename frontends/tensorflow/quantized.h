#pragma once

#include "frontends/tensorflow/node.h"

/// TFLite has quantization on its tensors.
namespace nncc::tensorflow {

/// Imports `source`, which `node` shows with the `inputs` as the file stores them. Unless there is
/// a kernel for its integers, its importer sees only floats, and its results are quantized again.
Values import_lite_node(const Network& network, const SourceNode& source, Node& node,
                        std::vector<std::optional<Value>> inputs);

}  // namespace nncc::tensorflow
