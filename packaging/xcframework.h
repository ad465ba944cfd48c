#pragma once

#include "packaging/library.h"
#include "support/files.h"

namespace nncc {

/// "ios-arm64_x86_64-simulator", for libraries of one system.
std::string slice_name(std::span<const Library> libraries);

/// A static XCFramework, with a module for Swift. Libraries of one system must be adjacent.
void write_xcframework(std::span<const Library> libraries, const Path& bundle);

}  // namespace nncc
