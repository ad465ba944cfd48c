#pragma once

#include "compiler/ir/builder.h"
#include "frontends/tensorflow/network.h"

/// TFLite has quantization on its tensors. With these around it, an importer sees only floats.
namespace nncc::tensorflow {

void dequantize_inputs(const Network& network, const SourceNode& node,
                       std::span<std::optional<Value>> inputs, Builder& builder);
void quantize_results(const SourceNode& node, Values& results, Builder& builder);

}  // namespace nncc::tensorflow
