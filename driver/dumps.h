#pragma once

#include <functional>

#include "codegen/kernels/routine_module.h"
#include "codegen/scheduled_program.h"
#include "compiler/passes/pipeline.h"

/// What --dump prints. A form is "ir", "ir:PASS", "te", "halide", "llvm" or "asm".
namespace nncc {

/// Throws a UsageError for a form that there is not.
void check_dump_forms(const std::vector<std::string>& forms);

/// Logs each pass, and prints the graph after those that `forms` name. "ir" names the last.
PassObserver observer_of_passes(std::vector<std::string> forms);

/// `generate` gives the code of each routine.
void dump_routines(const ScheduledProgram& scheduled, const std::vector<std::string>& forms,
                   const std::function<std::vector<std::string>(CodeForm)>& generate);

}  // namespace nncc
