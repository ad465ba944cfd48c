#pragma once

#include <string_view>

namespace nncc {

/// A part of the runtime, as nncc carries it: "interface.h", or "runtime-aarch64-linux.bc".
std::string_view runtime_file(std::string_view name);

}  // namespace nncc
