#pragma once

#include "compiler/types/tensor.h"

namespace nncc::packing {

/// The filters of a sliding window as [vector][kernel row][input of a group][kernel column][lane].
/// The last vector overlaps the one before it.
struct Window {
  int64_t rows = 1;
  int64_t columns = 1;
  /// The inputs of a group, and the outputs of all.
  int64_t depth = 1;
  int64_t outputs = 1;
  int64_t lanes = 1;
  /// An integer fills the lower 16 bits.
  DType dtype = DType::Float32;
  /// For its input number i, a lane has the weight of input i ^ lane within its group.
  bool swaps_lanes = false;

  int64_t bytes() const;
  std::string pack(const Tensor& weights) const;
  auto operator<=>(const Window&) const = default;
};

}  // namespace nncc::packing
