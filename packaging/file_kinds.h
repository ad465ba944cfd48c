#pragma once

#include "support/outputs.h"

/// How the files that any version of nncc has written are told from a user's files of their names.
namespace nncc::file_kinds {

/// Static or shared, or an import library.
FileKind library(const std::string& name);
FileKind xcframework(const std::string& name);
FileKind header();
FileKind manifest();
FileKind cmake_package();
FileKind weights();

}  // namespace nncc::file_kinds
