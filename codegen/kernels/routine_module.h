#pragma once

#include <string>

#include "codegen/target.h"
#include "compiler/support/files.h"
#include "schedules/plan.h"

namespace nncc {

/// How far to take a routine.
enum class CodeForm : uint8_t { HalideText, LlvmText, Assembly, Object };

/// The symbol, a runtime::KernelFunction, that a routine's object defines for one of its phases.
std::string phase_symbol(int64_t phase);

/// Runs Halide and then LLVM, with `scratch_file` between them. Call it once per process.
std::string generate_code(const Plan& plan, const Target& target, CodeForm form,
                          const Path& scratch_file);

}  // namespace nncc
