#pragma once

#include "compiler/ir/graph.h"

namespace nncc {

/// Importers give a quantized operator as a float one between Dequantize and Quantize. This
/// computes such groups on their integers, and leaves in float what it cannot. That decides how
/// results are rounded, so it is a part of the import. A Quantize
/// that rounds away from zero stands for TFLite's arithmetic. Inputs and outputs get their
/// `quantization`.
Graph lower_quantization(const Graph& graph);

}  // namespace nncc
