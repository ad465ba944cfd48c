#pragma once

#include <span>

#include "codegen/target/platform.h"
#include "support/files.h"

namespace nncc {

/// In the flavor of the platform's linkers, with no time stamps, owners or paths.
void write_archive(const Path& archive, std::span<const Path> members, const Platform& platform);

/// Joins Apple's archives for several architectures.
void write_universal_archive(const Path& universal, std::span<const Path> archives);

}  // namespace nncc
