#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/ir/builder.h"
#include "compiler/passes/pipeline.h"

namespace nncc {

/// What a flag says of a size.
struct SizeRange {
  int64_t lowest = 0;
  int64_t highest = lowest;
  std::optional<int64_t> typical;
  bool operator==(const SizeRange&) const = default;
};

inline std::vector<SizeRange> fixed_sizes(const Ints& sizes) {
  std::vector<SizeRange> ranges;
  for (const int64_t size : sizes) ranges.push_back({size});
  return ranges;
}

/// How to cut and size a model. An empty name in `shapes`, `fed` or `images` means the only input.
struct ImportOptions {
  /// What messages call the model, if not its path.
  std::string title;
  std::map<std::string, std::vector<SizeRange>> shapes;
  std::map<std::string, SizeRange> dims;
  /// By node: bounds on the iterations of a loop, or on a size that the data decide.
  std::map<std::string, Limit> limits;
  /// If not null, it learns the nodes that lack one.
  std::set<std::string>* missed_limits = nullptr;
  /// Outputs, and the inputs that they become in the next run. A '*' in both stands for any text.
  std::vector<std::pair<std::string, std::string>> states;
  /// The types of data that will be fed. They size the inputs that `shapes` does not.
  std::map<std::string, TensorType> fed;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  /// Inputs to make constant. A rank-0 value fills the input's whole shape.
  std::map<std::string, Tensor> bindings;
  /// Of a SavedModel; empty for its default one.
  std::string signature;
  /// Inputs that take pixels.
  std::map<std::string, op::PixelFormat> images;
  /// The height and width of their frames, or empty for the model's own.
  std::vector<SizeRange> frame;
  PictureSettings pictures;
  PassObserver observe_pass;
};

}  // namespace nncc
