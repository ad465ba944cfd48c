#pragma once

#include <vector>

#include "compiler/ops/leaves.h"
#include "compiler/ops/pixels.h"

namespace nncc {

/// What a model's pictures hold, and how they are made from frames or photos.
struct PictureSettings {
  /// For all channels, or one for each.
  std::vector<double> mean = {0};
  std::vector<double> deviation = {1};
  bool is_bgr = false;
  op::YuvCoding coding = op::YuvCoding::Bt601;
  op::Framing framing;

  bool scales() const { return mean != std::vector{0.0} || deviation != std::vector{1.0}; }
  /// With these, (value - mean) / deviation is what the input stores, before it is rounded. They
  /// take in an integer input's scale and zero point, or else the pixels keep their steps.
  PictureSettings in_steps_of(const op::Input& input) const;
};

}  // namespace nncc
