#pragma once

#include <llvm/IR/IRBuilder.h>

#include "codegen/target/platform.h"

/// The register in which a thread has its mode of floating point, and its sticky flags. Each of
/// these calls a function of its own, and so keeps its place among the steps.
namespace nncc {

/// A run flushes denormals. This switches that off, or on again.
void toggle_flushing(llvm::IRBuilder<>& builder, Architecture architecture);

void clear_overflow(llvm::IRBuilder<>& builder, Architecture architecture);
/// Raises the int32 at `address` to `mark` if a float has overflowed since.
void report_overflow(llvm::IRBuilder<>& builder, Architecture architecture, llvm::Value* address,
                     int64_t mark);

}  // namespace nncc
