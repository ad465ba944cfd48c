// An image that no convolution reads: the copy that one would make of it, as the result.

#include "schedules/parts/padded_copy.h"
#include "schedules/templates/declarations.h"

namespace nncc {

bool pixels_applies(const Workload& workload, const CpuModel&) {
  return workload.kind == Workload::Kind::Pixels && workload.pixels.value().is_direct();
}

Plan plan_pixels(const Workload& workload, const CpuModel& cpu, Chooser&) {
  return {.phases = {plan_padded_copy(workload, op::Window::plain(2), cpu, Region::result()).phase},
          .writes_once = false};
}

}  // namespace nncc
