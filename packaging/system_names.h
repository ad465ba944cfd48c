#pragma once

#include <optional>
#include <string>

#include "codegen/target/platform.h"

namespace nncc {

/// What a library of this name would hide or redefine in a program for the platform, if anything:
/// "the system's header features.h".
std::optional<std::string> clash_with_system(std::string_view name, const Platform& platform);

}  // namespace nncc
