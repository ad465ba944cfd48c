#pragma once

#include <string>
#include <string_view>

namespace nncc {

/// What the runtime's sources call the model, and the name of the model within a runner.
constexpr std::string_view kPlaceholderName = "nncc_model";

/// `text` with all but ASCII letters and digits turned into single, inner underscores.
std::string identifier_part(std::string_view text);

/// Whether `name` can start the symbols of a library without meeting nncc's own.
bool is_valid_library_name(std::string_view name);

/// A valid name that is as close as can be to a file's stem.
std::string library_name_from(std::string_view stem);

std::string kernel_symbol(std::string_view library, int64_t routine, int64_t phase);
std::string weights_symbol(std::string_view library);

}  // namespace nncc
