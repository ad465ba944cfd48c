#pragma once

#include <string_view>

namespace nncc {

/// A file that is built into nncc: a part of the report's page, or "_export.py".
std::string_view resource(std::string_view name);

}  // namespace nncc
