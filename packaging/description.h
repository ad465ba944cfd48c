#pragma once

#include "packaging/library.h"

namespace llvm {
class Module;
}

namespace nncc {

/// Adds the tables from which the runtime runs a model, and the model's typed `run` function.
void add_description(llvm::Module& module, const Library& library);

}  // namespace nncc
