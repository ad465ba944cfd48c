#pragma once

#include <functional>

#include "driver/json.h"

namespace nncc {

/// Runs the Python that NNCC_PYTHON names, or else the PATH's, with `request` as its input. Each
/// line of its output is a JSON object: `receive` gets it, unless it has an "error", which is
/// thrown as a UserError. `purpose` is what needs Python, for messages.
void ask_python(const std::vector<std::string>& arguments, const Json& request,
                std::string_view purpose, const std::function<void(const Json&)>& receive);

}  // namespace nncc
