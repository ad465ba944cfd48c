#pragma once

#include "compiler/ir/builder.h"

namespace nncc::compose {

/// What no element of `x` is below, as far as its operators show, such as a clip to at least 1. It
/// takes no account of NaN or of overflow, so a run still has to check it.
double least_value(const Builder& builder, Value x);

}  // namespace nncc::compose
