#pragma once

#include <string_view>

namespace nncc {

/// Bitcode of the runners, such as "libc-aarch64-linux.bc".
std::string_view runner_file(std::string_view name);

}  // namespace nncc
