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

/// int32 [taps, places]: where on `axis` of the input each tap is, at each place of the window.
Tensor tap_positions(const op::Window& window, const Ints& kernel, const Ints& places,
                     int64_t axis);

}  // namespace nncc::onnx_import
