#include "frontends/onnx/windows.h"

#include <algorithm>

namespace nncc::onnx_import {

op::Window read_window(OnnxNode& node, const TensorType& input, const Ints& kernel) {
  const int64_t rank = std::ssize(kernel);
  const auto list = [&](std::string_view name, int64_t length, int64_t absent) {
    const Ints values = node.attribute<Ints>(name).value_or(Ints());
    return values.empty() ? Ints(length, absent) : values;
  };
  const Ints pads = list("pads", 2 * rank, 0);
  require(std::ssize(pads) == 2 * rank, "expected {} pads, and got {}", 2 * rank, pads);
  require(std::ranges::all_of(pads, [](int64_t pad) { return pad >= 0; }), "pads {} are negative",
          pads);
  const op::Window window{list("strides", rank, 1),
                          list("dilations", rank, 1),
                          {pads.begin(), pads.begin() + rank},
                          {pads.begin() + rank, pads.end()}};
  window.check(input, kernel);
  return window;
}

std::string read_auto_pad(OnnxNode& node) {
  return node.word("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

void share_padding(op::Window& window, int64_t axis, int64_t total, const std::string& auto_pad) {
  window.pads_before[axis] = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
  window.pads_after[axis] = total - window.pads_before[axis];
}

SlidingWindow read_sliding_window(OnnxNode& node, const TensorType& input, const Ints& kernel) {
  op::Window window = read_window(node, input, kernel);
  const std::string auto_pad = read_auto_pad(node);
  if (auto_pad != "NOTSET") window.pads_before = window.pads_after = Ints(kernel.size(), 0);
  if (!auto_pad.starts_with("SAME")) return {window};
  return {window, auto_pad == "SAME_UPPER" ? compose::Same::OddLast : compose::Same::OddFirst};
}

Ints read_kernel(OnnxNode& node, const Ints& weights) {
  require(weights.size() >= 3, "the weights have rank {}, and need at least 3", weights.size());
  const Ints kernel(weights.begin() + 2, weights.end());
  const Ints stated = node.attribute<Ints>("kernel_shape").value_or(kernel);
  require(stated == kernel, "kernel_shape is {}, but the weights have {}", stated, kernel);
  return kernel;
}

}  // namespace nncc::onnx_import
