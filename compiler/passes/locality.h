#pragma once

#include "compiler/ir/graph.h"

/// What the passes agree on that keep large tensors out of main memory.
namespace nncc {

/// Each piece of a tensor has kernels of its own.
constexpr int64_t kMostPieces = 64;

/// A pooling or a depthwise convolution has too little arithmetic to hide its loads behind.
inline bool waits_for_memory(const Node& node) {
  const auto* conv = node.as<op::Conv>();
  return node.as<op::Pool>() != nullptr ||
         (conv != nullptr && conv->groups == node.type.shape.back());
}

}  // namespace nncc
