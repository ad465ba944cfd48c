#pragma once

#include "compiler/ir/builder.h"

namespace nncc::compose {

/// As numpy.einsum with an explicit "->", but no label may be twice in one operand.
Value einsum(Builder& builder, const std::string& equation, const Values& operands);

}  // namespace nncc::compose
