#pragma once

#include "frontends/tensorflow/node.h"

/// TFLite's constants with a scale for each block.
namespace nncc::tensorflow {

/// All of `codes` as floats.
Value dequantize_blocks(Builder& builder, Value codes, const Blocks& blocks);

/// For a float operator whose weights, the input 1, are the constant `weights`. Empty unless there
/// is a way to keep their codes in the library.
std::optional<Value> import_on_blocks(Node& node, const SourceNode& weights);

}  // namespace nncc::tensorflow
