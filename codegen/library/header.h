#pragma once

#include "codegen/library/library.h"

namespace nncc {

/// NAME.h, for one model's libraries for several platforms.
std::string make_header(std::span<const Library> libraries);

/// What a linker needs after the static library, with a space before each flag.
std::string_view link_flags(const Platform& platform);

}  // namespace nncc
