#pragma once

#include "codegen/target/target.h"

namespace nncc {

/// From the target's features, and from nominal figures for its family where that is known.
CpuModel model_cpu(const Target& target);

}  // namespace nncc
