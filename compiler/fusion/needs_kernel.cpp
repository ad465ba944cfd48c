#include "compiler/fusion/needs_kernel.h"

#include <algorithm>

namespace nncc {

bool needs_kernel(const Node& node) {
  if (const auto* slice = node.as<op::Slice>()) {
    return std::ranges::any_of(slice->steps, [](int64_t step) { return step < 0; });
  }
  if (node.inputs.empty()) return node.as<op::Sizes>() != nullptr;
  return !is_control(node.op) && node.as<op::Expect>() == nullptr &&
         node.as<op::Reshape>() == nullptr && node.as<op::Transpose>() == nullptr &&
         node.as<op::Broadcast>() == nullptr && node.as<op::Concat>() == nullptr &&
         node.as<op::BitCast>() == nullptr && node.as<op::FromPixels>() == nullptr;
}

}  // namespace nncc
