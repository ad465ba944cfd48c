#pragma once

#include "driver/compile_settings.h"
#include "frontends/model.h"

namespace nncc {

/// The pictures and arrays in a folder and its subfolders, sorted, or else the file itself. Throws
/// a UserError if there is none.
std::vector<Path> list_samples(const Path& path);

/// The inputs of one run for each picture or file. Arrays may also hold many runs' inputs, stacked
/// along their first axis.
Samples open_samples(const Path& path, const ImportOptions& import, const Graph& graph);

/// Without those that are constant, or repeat another, and with a digest. Throws a UserError if too
/// few are left to find ranges from, or if one has a NaN.
Samples telling_samples(const Samples& samples);

}  // namespace nncc
