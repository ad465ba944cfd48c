#pragma once

#include "codegen/scheduled_program.h"

namespace nncc {

/// The library's C header. Any bytes in the names of inputs and outputs are safe in it.
std::string make_header(const ScheduledProgram& scheduled, const std::string& name);

}  // namespace nncc
