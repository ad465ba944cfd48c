#pragma once

#include <vector>

#include "support/files.h"

namespace nncc {

enum class Packaging : uint8_t { Static, Shared, XcFramework };

/// The names of the files in an output folder.
struct PackageFiles {
  Path library;
  /// What a program is linked with, if that is not the library itself.
  Path import_library;
  Path header;
  Path manifest;
  Path cmake_package;
  /// One for each library that has its weights outside.
  std::vector<Path> weights;

  const Path& linked() const { return import_library.empty() ? library : import_library; }
};

}  // namespace nncc
