#pragma once

#include "compiler/ir/builder.h"

namespace nncc::compose {

/// As numpy.einsum.
Value einsum(Builder& builder, const std::string& equation, const Values& operands);

}  // namespace nncc::compose
