#pragma once

#include <span>

#include "codegen/scheduled_program.h"
#include "compiler/support/files.h"

namespace nncc {

struct LibraryFiles {
  Path archive;
  Path header;
  Path manifest;
};

/// Writes libNAME.a, NAME.h and NAME.json. Earlier files are replaced only once all three are
/// whole.
LibraryFiles write_library(const ScheduledProgram& scheduled,
                           std::span<const std::string> routine_objects, const std::string& name,
                           const Path& folder);

}  // namespace nncc
