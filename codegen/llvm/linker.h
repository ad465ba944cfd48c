#pragma once

#include <string>
#include <vector>

#include "codegen/target/platform.h"

namespace nncc {

/// Runs LLD for a format. It forks, so only one thread may be running.
void run_linker(ObjectFormat format, const std::vector<std::string>& arguments);

}  // namespace nncc
