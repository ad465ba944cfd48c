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

/// The same for a phase of a pipeline's link.
std::string stage_symbol(int64_t link, int64_t phase);

/// The attribute of functions that touch no tensor, but only tables of addresses and sizes.
constexpr std::string_view kOnlyDirects = "nncc-only-directs";

/// Defines these symbols in a module that has the plan's `steps`, the irregular operators, or the
/// driver of pipelines.
void add_phase_functions(llvm::Module& module, const Plan& plan,
                         std::span<const StepFunction> steps, Architecture architecture);

}  // namespace nncc
