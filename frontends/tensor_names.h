#pragma once

#include "support/error.h"
#include "support/text.h"

namespace nncc {

/// For a flag that cuts the graph. Many take --input and --output for flags that name files.
inline UserError no_such_tensor(std::string_view flag, const std::string& name,
                                const std::vector<std::string>& known) {
  const std::vector<std::string> nearest = nearest_words(name, known);
  std::string hint = nearest.empty() ? "nncc inspect lists the layers" : list_names(nearest);
  if (flag == "--input") hint += "; for a file of data, --feed";
  if (flag == "--output") hint += "; for where to write, -o or --save";
  return UserError(
      fmt::format("{} names {}, but the graph has no such tensor", flag, in_quotes(name)), hint);
}

}  // namespace nncc
