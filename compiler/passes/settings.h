#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/ops/pixels.h"

namespace nncc {

/// The inputs that take pixels. The mean and the deviation are for all channels, or one for each.
struct PixelInputs {
  std::map<std::string, op::PixelFormat> formats;
  std::vector<double> mean = {0};
  std::vector<double> deviation = {1};
};

/// What passes know of the target.
struct PassTarget {
  /// What a layer may read and write in all, and still find in the last cache.
  int64_t cached_bytes = int64_t{6} << 20;
};

/// All that a pass may depend on, besides the graph.
struct PassSettings {
  PixelInputs pixels;
  /// For the weights of layers that wait for memory.
  DType weight_type = DType::Float32;
  PassTarget target;
};

}  // namespace nncc
