#pragma once

#include <string>
#include <vector>

#include "support/files.h"

/// The values of --feed and --example.
namespace nncc {

/// Of "NAME=FILE" or "FILE". Both may hold '=', so the cut is made where it leaves a file that
/// exists.
std::pair<std::string, Path> name_and_path(const std::string& feed);
/// An empty name stands for the only input.
bool names_input(const std::string& given, const std::string& input);
bool feeds_photo(const std::vector<std::string>& feeds);

}  // namespace nncc
