#pragma once

#include "compiler/types/tensor.h"
#include "support/files.h"

/// The ways to store weights that several formats have. All pay from the Budget.
namespace nncc {

/// From a file beside the model's own.
std::string read_weights(const Path& path, int64_t offset, int64_t length);

/// Zeros, but for the elements in `values` at their flat `positions`, which are in range.
Tensor densify(const TensorType& type, Ints positions, std::string values);

/// Starts with the elements in `values`, and repeats the last one. If there is none, it is zeros.
Tensor fill_up(const TensorType& type, std::string values);

}  // namespace nncc
