#include "compiler/passes/picture_settings.h"

namespace nncc {

PictureSettings PictureSettings::in_steps_of(const op::Input& input) const {
  const DType dtype = input.type.dtype;
  PictureSettings steps = *this;
  if (is_float(dtype)) return steps;
  if (!scales()) {
    if (dtype == DType::Int8) steps.mean = {128};
    return steps;
  }
  const std::optional<Quantization>& quantization = input.quantization;
  if (!quantization || quantization->axis)
    fail("it is {}, which takes pixels without --mean and --std", name_of(dtype));
  steps.mean.resize(std::max(mean.size(), deviation.size()), mean[0]);
  for (double& each : steps.deviation) each *= quantization->scales[0];
  for (size_t i = 0; i < steps.mean.size(); ++i) {
    steps.mean[i] -=
        static_cast<double>(quantization->zero_points[0]) * steps.deviation[i % deviation.size()];
  }
  return steps;
}

}  // namespace nncc
