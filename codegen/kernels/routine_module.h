#pragma once

#include <string>

#include "codegen/llvm_backend.h"
#include "compiler/support/files.h"
#include "schedules/plan.h"

namespace nncc {

/// How far to take a routine.
enum class CodeForm : uint8_t { HalideText, LlvmText, Assembly, Object };

/// The symbol, a runtime::KernelFunction, that a routine's object defines for one of its phases.
std::string phase_symbol(int64_t phase);

/// All that is left to do to it is to emit machine code. Halide hands over through `scratch_file`.
/// Call this or `generate_code` once per process.
std::unique_ptr<llvm::Module> make_routine_module(const Plan& plan, const Target& target,
                                                  llvm::LLVMContext& context,
                                                  const Path& scratch_file);

std::string generate_code(const Plan& plan, const Target& target, CodeForm form,
                          const Path& scratch_file);

}  // namespace nncc
