#pragma once

#include "compiler/program/workload.h"

namespace nncc {

/// Where a sum of integers has a constant for each column added to it, takes that out of the
/// workload's expression and returns it. Starting the sum from it saves the addition.
std::optional<te::Expr> take_bias(Workload& workload);

}  // namespace nncc
