#pragma once

#include <string_view>

namespace nncc {

/// A file that is built into nncc: "interface.h", or bitcode such as "runtime-aarch64-linux.bc".
std::string_view embedded_file(std::string_view name);

}  // namespace nncc
