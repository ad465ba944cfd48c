#pragma once

#include "packaging/library.h"

namespace nncc {

/// NAME.h, for one model's libraries for several platforms.
std::string make_header(std::span<const Library> libraries);

}  // namespace nncc
