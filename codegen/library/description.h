#pragma once

#include "codegen/scheduled_program.h"

namespace llvm {
class Module;
}

namespace nncc {

/// The symbol of the weights. They are all zeros in the module, which costs LLVM no memory.
constexpr std::string_view kWeightsSymbol = "weights";

/// Completes the runtime's module with a model's tables and its typed `run` function, and gives
/// all global symbols the library's name.
void add_description(llvm::Module& runtime, const ScheduledProgram& scheduled,
                     const std::string& name);

}  // namespace nncc
