#pragma once

#include <string>

namespace nncc {

/// Sizes that nncc has named itself, such as `_7<0..1500>`, become their ranges.
std::string without_own_names(const std::string& message);

}  // namespace nncc
