#pragma once

#include <vector>

#include "codegen/target/target.h"

namespace llvm {
class Module;
}

namespace nncc {

/// For each basic block of `module` in order, the cycles that its machine code takes each time
/// round if all its data are in L1, by LLVM's machine code analyzer. Renames the blocks.
std::vector<double> rate_blocks(llvm::Module& module, const Target& target);

}  // namespace nncc
