#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"
#include "compiler/ops/pixels.h"

namespace nncc {

/// The inputs that take pixels. The mean and the deviation are for all channels, or one for each.
struct PixelInputs {
  std::map<std::string, op::PixelFormat> formats;
  std::vector<double> mean = {0};
  std::vector<double> deviation = {1};
};

/// What passes know of the target. Costs are cycles of one core.
struct PassTarget {
  /// What a layer may read and write in all, and still find in the last cache.
  int64_t cached_bytes = int64_t{6} << 20;
  /// Some CPU of the library has float16 arithmetic.
  bool computes_in_halves = false;
  /// Every CPU has instructions between float16 and float32, which notice an overflow.
  bool converts_halves = false;
  /// To convert one element, and to move one byte to or from memory.
  double conversion_cycles = 0;
  double memory_cycles = 0;
};

/// All that a pass may depend on, besides the graph.
struct PassSettings {
  PixelInputs pixels;
  /// For the weights of layers that wait for memory.
  DType weight_type = DType::Float32;
  /// The narrowest type that layers may get.
  DType precision = DType::Float32;
  /// Names the nodes that must stay float32, of the graph that is about to be narrowed. May be
  /// null.
  std::function<std::set<Value>(const Graph&)> find_wide_nodes;
  PassTarget target;
};

}  // namespace nncc
