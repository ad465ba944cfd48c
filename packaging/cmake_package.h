#pragma once

#include "packaging/library.h"
#include "packaging/package_files.h"

namespace nncc {

/// NAMEConfig.cmake, which defines the target NAME::NAME from the files beside it.
std::string make_cmake_package(const Library& library, Packaging packaging,
                               const PackageFiles& files);

}  // namespace nncc
