#pragma once

#include <optional>

#include "compiler/ir/builder.h"

namespace nncc {

/// A constant or a Sizes node as the latter. Empty for any other, and for a large constant.
std::optional<op::Sizes> as_sizes(const Node& node);

/// Does arithmetic on shapes with formulas, so that it needs no kernels and can size other tensors.
/// `node` is valid and not yet added.
std::optional<Value> fold_sizes(Builder& builder, const Node& node);

}  // namespace nncc
