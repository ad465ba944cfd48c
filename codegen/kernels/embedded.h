#pragma once

#include <string_view>

namespace nncc {

/// Bitcode that kernels are linked with, such as "irregular-aarch64-linux.bc".
std::string_view kernel_file(std::string_view name);

}  // namespace nncc
