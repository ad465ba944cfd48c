#pragma once

#include <cstdint>

namespace llvm {
class Module;
}

/// What nncc changes in the LLVM code that Halide gives.
namespace nncc {

/// Strict floating point keeps NaN and infinity right, but forbids FMAs. This forms them. The back
/// end would leave a product unfused where it can hoist it: tiles that overlap would then round
/// differently, and the result depend on which thread is last.
void fuse_multiply_adds(llvm::Module& module);

/// Removes kHiddenZero, behind which the model's own products were kept out of those FMAs.
void reveal_rounded_products(llvm::Module& module);

/// On an in-order AArch64 core, each load among FMAs waits for them. So where the registers
/// suffice, a loop of products does all its loads first.
void gather_loads_of_products(llvm::Module& module, int64_t registers);

}  // namespace nncc
