#pragma once

#include "compiler/ir/builder.h"

namespace nncc {

/// The builder's local rewrites: a cheaper value equal to `node`, which is valid and not yet added.
std::optional<Value> simplify(Builder& builder, const Node& node);

}  // namespace nncc
