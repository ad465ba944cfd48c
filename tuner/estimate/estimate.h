#pragma once

#include "codegen/scheduled_program.h"
#include "support/files.h"

namespace nncc {

/// The cycles that one call of a routine would take on a CPU that is not at hand. Its machine code
/// is rated by LLVM's model of that CPU's pipeline, and its real loops and addresses are played
/// through a model of the caches. Runs Halide, so call it once per process.
double estimate_cycles(const Routine& routine, const Target& target, int64_t threads,
                       const Path& scratch_file);

}  // namespace nncc
