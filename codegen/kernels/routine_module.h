#pragma once

#include <string>

#include "codegen/llvm/backend.h"
#include "schedules/plan.h"
#include "support/files.h"

namespace nncc {

/// How far to take a routine.
enum class CodeForm : uint8_t { HalideText, LlvmText, Assembly, Object };

/// A routine, ready to be emitted as machine code. Halide hands over through `scratch_file`.
/// Call this or `generate_code` once per process.
std::unique_ptr<llvm::Module> make_routine_module(const Plan& plan, const Target& target,
                                                  llvm::LLVMContext& context,
                                                  const Path& scratch_file);

std::string generate_code(const Plan& plan, const Target& target, CodeForm form,
                          const Path& scratch_file);

}  // namespace nncc
