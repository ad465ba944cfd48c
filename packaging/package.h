#pragma once

#include <functional>

#include "packaging/library.h"
#include "packaging/package_files.h"
#include "support/outputs.h"

namespace nncc {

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
