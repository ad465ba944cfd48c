#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/ops/pixels.h"

namespace nncc {

/// How to cut and size a model. An empty name in `shapes`, `fed` or `images` means the only input.
struct ImportOptions {
  /// What messages call the model, if not its path.
  std::string title;
  std::map<std::string, Ints> shapes;
  std::map<std::string, int64_t> dims;
  /// The types of data that will be fed. They size the inputs that `shapes` does not.
  std::map<std::string, TensorType> fed;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  /// Inputs to make constant. A rank-0 value fills the input's whole shape.
  std::map<std::string, Tensor> bindings;
  /// Of a SavedModel; empty for its default one.
  std::string signature;
  /// Inputs that take pixels. The mean and the deviation are for all channels, or one for each.
  std::map<std::string, op::PixelFormat> images;
  std::vector<double> mean = {0};
  std::vector<double> deviation = {1};
};

}  // namespace nncc
