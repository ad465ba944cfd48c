#pragma once

#include "packaging/library.h"
#include "support/files.h"

namespace nncc {

/// Links `objects` with no SDK: what they need of the system is declared by stubs, which are made
/// beside them. On Windows this also writes `import_library`.
void link_shared_library(const Library& library, std::span<const Path> objects, const Path& output,
                         const Path& import_library);

}  // namespace nncc
