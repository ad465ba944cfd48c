#include "schedules/parts/planes.h"

namespace nncc {

Planes Planes::of(const Workload& workload, const op::Window& window, const Ints& kernel) {
  if (window.rank() < 3) return {};
  return {true,
          kernel[0],
          window.strides[0],
          window.dilations[0],
          window.pads_before[0],
          workload.operands[0].layout.sizes[1],
          workload.result.sizes[1]};
}

Exprs Planes::in_result(const Expr& picture, Exprs within) const {
  return in_input(picture, picture % divisor(results), std::move(within));
}

Expr Planes::under(const Expr& picture, const Expr& tap) const {
  if (!exist) return 0;
  return picture % divisor(results) * number(stride) - number(pad_before) + tap * number(dilation);
}

Exprs Planes::in_input(const Expr& picture, const Expr& plane, Exprs within) const {
  if (exist) within.insert(within.begin(), plane);
  within.insert(within.begin(), exist ? picture / divisor(results) : picture);
  return within;
}

std::vector<Reach> Planes::in_front_of(std::vector<Reach> reaches, bool of_input) const {
  if (!exist) return reaches;
  reaches.insert(
      reaches.begin(),
      of_input ? Reach{results, stride, -pad_before, (kernel - 1) * dilation + 1} : Reach{results});
  return reaches;
}

op::Window last_two_axes(op::Window window) {
  for (Ints* each : {&window.strides, &window.dilations, &window.pads_before, &window.pads_after})
    each->erase(each->begin(), each->end() - 2);
  return window;
}

}  // namespace nncc
