#pragma once

#include <vector>

#include "compiler/ir/graph.h"

/// Denormals slow some CPUs a hundredfold, so the kernel of a product takes them as zero, and so
/// does what is fused into it. That is harmless for a bias or an activation, but not for a
/// logarithm.
namespace nncc {

/// A matrix product or a convolution.
bool flushes_denormals(const Op& anchor);

/// For each node, whether taking denormals as zero there could cause more than a tiny error: it has
/// a tiny constant, it magnifies an operand that may be denormal, or it makes such an operand.
std::vector<bool> which_need_denormals(const Graph& graph, const Uses& uses);

}  // namespace nncc
