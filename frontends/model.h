#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"
#include "frontends/declared.h"
#include "support/files.h"

namespace nncc {

/// What a model file says of itself, whether or not it can be compiled.
struct ModelSummary {
  std::string format;
  std::vector<DeclaredTensor> inputs;
  std::vector<DeclaredTensor> outputs;
  /// How often each operator occurs.
  std::map<std::string, int64_t> operators;
  std::map<std::string, int64_t> unsupported;
};

std::string title_of(const Path& path, const ImportOptions& options);

/// `path` is a file, or the folder of a SavedModel. Both throw a UserError that starts with the
/// model's title.
ModelSummary summarize_model(const Path& path, const ImportOptions& options = {});
Graph import_model(const Path& path, const ImportOptions& options = {});

}  // namespace nncc
