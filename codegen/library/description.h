#pragma once

#include "codegen/scheduled_program.h"

namespace llvm {
class Module;
}

namespace nncc {

/// The symbol of the weights. They are all zeros in the module, which costs LLVM no memory.
constexpr std::string_view kWeightsSymbol = "weights";

/// Adds the tables from which the runtime runs a model, and the model's typed `run` function.
void add_description(llvm::Module& module, const ScheduledProgram& scheduled,
                     const std::string& name);

}  // namespace nncc
