#pragma once

#include <span>
#include <string>

#include "codegen/target/platform.h"
#include "schedules/halide/lowering.h"

namespace llvm {
class Module;
}

namespace nncc {

constexpr std::string_view kPhasePrefix = "nncc_phase";

/// The symbol, a runtime::KernelFunction, that a routine's object defines for one of its phases.
std::string phase_symbol(int64_t phase);

/// Defines these symbols in a module that has the plan's `steps`, or the irregular operators.
void add_phase_functions(llvm::Module& module, const Plan& plan,
                         std::span<const StepFunction> steps, Architecture architecture);

}  // namespace nncc
