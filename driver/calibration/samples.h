#pragma once

#include "frontends/model.h"

namespace nncc {

/// The pictures and arrays in a folder and its subfolders, sorted, or else the file itself. Throws
/// a UserError if there is none.
std::vector<Path> list_samples(const Path& path);

/// The inputs of one run for each picture or file. Arrays may also hold many runs' inputs, stacked
/// along their first axis.
std::vector<std::vector<Tensor>> read_samples(const Path& path, const ImportOptions& import,
                                              bool takes_bgr, const Graph& graph);

}  // namespace nncc
