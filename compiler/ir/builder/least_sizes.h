#pragma once

#include <map>

#include "compiler/ir/op.h"

namespace nncc {

/// By axis, how large an operator needs its first operand to be. Its type rule refuses less.
std::map<int64_t, int64_t> least_sizes(const Op& op, TensorTypes inputs);

}  // namespace nncc
