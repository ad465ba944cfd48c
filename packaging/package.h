#pragma once

#include <functional>

#include "packaging/library.h"
#include "support/outputs.h"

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

/// Of the libraries, these two need only the names, the targets and where the weights are.
PackageFiles name_files(std::span<const Library> libraries, Packaging packaging);
std::vector<OutputFile> package_outputs(std::span<const Library> libraries, Packaging packaging,
                                        const Path& folder);

/// Only an XCFramework takes several libraries. Earlier files are replaced only once all new ones
/// are whole, and `before_replacing` has not thrown.
PackageFiles write_package(std::span<const Library> libraries, Packaging packaging,
                           const Path& folder,
                           const std::function<void(const PackageFiles&)>& before_replacing);

}  // namespace nncc
