#pragma once

#include <string>

#include "compiler/ir/graph.h"
#include "frontends/summary.h"
#include "support/files.h"

namespace nncc {

std::string title_of(const Path& path, const ImportOptions& options);

/// `path` is a file, or the folder of a SavedModel. Both throw a UserError that starts with the
/// model's title.
ModelSummary summarize_model(const Path& path, const ImportOptions& options = {});
Graph import_model(const Path& path, const ImportOptions& options = {});

}  // namespace nncc
