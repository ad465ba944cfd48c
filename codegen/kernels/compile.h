#pragma once

#include <functional>

#include "codegen/kernels/cache.h"
#include "codegen/kernels/routine_module.h"
#include "codegen/scheduled_program.h"

namespace nncc {

struct CompileOptions {
  CacheOptions cache;
  int64_t jobs = 1;
  /// Told how many of the routines that were not in the cache are done.
  std::function<void(int64_t done, int64_t total)> progress;
};

/// The code of each routine, made in worker processes. Only objects are cached.
/// Throws a JobError whose job is the routine at fault.
std::vector<std::string> compile_routines(std::span<const Routine> routines, const Target& target,
                                          const CompileOptions& options,
                                          CodeForm form = CodeForm::Object);

}  // namespace nncc
