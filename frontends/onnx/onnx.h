#pragma once

#include "compiler/ir/graph.h"
#include "frontends/summary.h"
#include "support/files.h"

namespace nncc {

ModelSummary summarize_onnx(std::string content);

/// External data is looked for in `folder`.
Graph import_onnx(std::string content, const Path& folder, const ImportOptions& options);

}  // namespace nncc
