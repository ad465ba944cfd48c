#pragma once

#include <span>

#include "compiler/te/computation.h"
#include "compiler/types/tensor.h"

namespace nncc::te {

/// Interprets a computation of fixed sizes. This is the constant folder, and the oracle for
/// compiled code: functions and reductions are computed in double precision, then rounded to their
/// type.
Tensor evaluate(const Computation& computation, std::span<const Tensor> operands);

}  // namespace nncc::te
