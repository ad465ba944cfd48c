#pragma once

#include <span>

#include "compiler/program/program.h"

namespace nncc {

/// What a kernel's schedule means for memory.
struct KernelMemory {
  /// Shared by the kernel's threads, and dead once it returns.
  int64_t temporary_bytes = 0;
  /// No element of the result is written twice, so it may take the place of a pointwise operand.
  bool writes_once = false;
};

struct Arena {
  int64_t bytes = 0;
  /// The largest sum of tensors alive at once, temporaries aside: what the arena is judged by.
  int64_t peak_tensor_bytes = 0;
  /// By buffer; meaningful for those whose home is the arena.
  Ints buffer_offsets;
  /// By kernel.
  Ints temporary_offsets;
};

/// Throws a UserError if no machine could be expected to hold the tensors.
Arena plan_arena(const Program& program, std::span<const KernelMemory> kernels);

}  // namespace nncc
