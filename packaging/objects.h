#pragma once

#include "packaging/library.h"
#include "support/files.h"

namespace nncc {

/// Writes each routine's object into `folder`, with the symbols that it has in the library `name`,
/// where it is number `first_number` or later.
std::vector<Path> write_routine_objects(std::span<const Routine> routines,
                                        std::span<const std::string> objects, const Target& target,
                                        const std::string& name, int64_t first_number,
                                        const Path& folder);

/// Writes the members of a library into `folder`: its tables, the runtime, the routines, and the
/// weights unless they are external.
std::vector<Path> write_objects(const Library& library, const Path& folder);

}  // namespace nncc
