#pragma once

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

}  // namespace nncc
