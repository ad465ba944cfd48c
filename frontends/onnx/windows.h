#pragma once

#include "frontends/compose/windows.h"
#include "frontends/onnx/node.h"

/// The attributes of operators that slide a window. `input` is channels-last.
namespace nncc::onnx_import {

/// Pads are as given: `auto_pad` is left to the caller.
op::Window read_window(OnnxNode& node, const TensorType& input, const Ints& kernel);
std::string read_auto_pad(OnnxNode& node);
/// Shares `total` between the two ends of an axis; the odd one goes to the end for SAME_UPPER.
void share_padding(op::Window& window, int64_t axis, int64_t total, const std::string& auto_pad);
struct SlidingWindow {
  op::Window window;
  compose::Same same = compose::Same::No;
};
SlidingWindow read_sliding_window(OnnxNode& node, const TensorType& input, const Ints& kernel);
Ints read_kernel(OnnxNode& node, const Ints& weights);

}  // namespace nncc::onnx_import
