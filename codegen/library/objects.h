#pragma once

#include <span>

#include "codegen/scheduled_program.h"
#include "compiler/support/files.h"

namespace nncc {

/// Writes each routine's object into `folder`, with the symbols that it has in the library `name`.
std::vector<Path> write_routine_objects(std::span<const Routine> routines,
                                        std::span<const std::string> objects,
                                        const std::string& name, const Path& folder);

/// Writes the members of a library into `folder`: the program with its weights, the runtime, and
/// the routines.
std::vector<Path> write_objects(const ScheduledProgram& scheduled,
                                std::span<const std::string> routine_objects,
                                const std::string& name, const Path& folder);

/// Has no time stamps, owners or paths.
void write_archive(const Path& archive, std::span<const Path> members);

}  // namespace nncc
