#pragma once

#include "codegen/target/platform.h"

namespace llvm {
class Module;
}

namespace nncc {

/// A run flushes denormals. This has each phase switch that off while it works.
void keep_denormals(llvm::Module& module, Architecture architecture);

/// Armv7's NEON flushes in any mode, so this moves float32 arithmetic to the scalar unit.
void compute_lane_by_lane(llvm::Module& module);

}  // namespace nncc
