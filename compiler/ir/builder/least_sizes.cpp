#include "compiler/ir/builder/least_sizes.h"

#include "support/overloaded.h"

namespace nncc {
namespace {

using Sizes = std::map<int64_t, int64_t>;

Sizes under_window(const op::Window& window, const TensorType& input, const Ints& kernel,
                   bool is_transposed) {
  window.check(input, kernel);
  Sizes sizes;
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const int64_t lacking =
        window.span(axis, kernel[axis]) - window.pads_before[axis] - window.pads_after[axis];
    sizes[axis + 1] = is_transposed
                          ? 1 + ceil_div(std::max<int64_t>(-lacking, 0), window.strides[axis])
                          : std::max<int64_t>(lacking, 1);
  }
  return sizes;
}

}  // namespace

std::map<int64_t, int64_t> least_sizes(const Op& op, TensorTypes inputs) {
  const TensorType& input = inputs[0];
  const auto under_weights = [&](const op::Window& window, bool is_transposed) {
    const bool has_weights = inputs.size() > 1 && inputs[1].rank() > 2;
    return has_weights ? under_window(window, input, op::kernel_of(inputs[1]), is_transposed)
                       : Sizes();
  };
  const auto not_empty = [&](const auto& matters) {
    Sizes sizes;
    for (int64_t axis = 0; axis < input.rank(); ++axis) {
      if (matters(axis)) sizes[axis] = 1;
    }
    return sizes;
  };
  return std::visit(
      Overloaded{[&](const op::Conv& conv) { return under_weights(conv.window, false); },
                 [&](const op::TransposedConv& conv) { return under_weights(conv.window, true); },
                 [&](const op::Pool& pool) {
                   return under_window(pool.window, input, pool.kernel, false);
                 },
                 [&](const op::Resize& resize) {
                   return not_empty(
                       [&](int64_t axis) { return std::ranges::count(resize.axes, axis) > 0; });
                 },
                 [&](const op::Pad& pad) {
                   return not_empty([&](size_t axis) {
                     return pad.mode != op::PadMode::Constant &&
                            axis < std::min(pad.before.size(), pad.after.size()) &&
                            pad.before[axis] + pad.after[axis] != 0;
                   });
                 },
                 [](const auto&) { return Sizes(); }},
      op);
}

}  // namespace nncc
