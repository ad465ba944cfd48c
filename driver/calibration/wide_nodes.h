#pragma once

#include "compiler/passes/settings.h"
#include "driver/compile_settings.h"

namespace nncc {

/// The nodes that must stay float32 if `graph` is narrowed with `narrowing`: those whose values on
/// the samples come near either end of float16's range, and those that the error's bound demands.
std::set<Value> find_wide_nodes(const Graph& graph, const PassSettings& narrowing,
                                const Calibration& calibration, const CompileSettings& settings);

}  // namespace nncc
