#pragma once

#include <span>

#include "codegen/scheduled_program.h"
#include "compiler/support/files.h"

namespace nncc {

/// Links the objects that a library would hold into a static runner program in `folder`.
Path link_runner(const ScheduledProgram& scheduled, std::span<const std::string> routine_objects,
                 const Path& folder);

}  // namespace nncc
