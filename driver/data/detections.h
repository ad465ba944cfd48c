#pragma once

#include "driver/data/inputs.h"

/// The objects that a detector has found. No file says what its outputs mean, so the usual forms
/// are told apart by their shapes, names and values.
namespace nncc {

struct Detection {
  /// Left, top, right and bottom.
  std::array<float, 4> box{};
  double score = 0;
  int64_t label = 0;
};

struct Detections {
  /// The best first, in the pixels of the photo.
  std::vector<Detection> objects;
  /// How the outputs were read, in words.
  std::string method;
};

/// In a model's order.
using OrderedOutputs = std::vector<std::pair<std::string, Tensor>>;

/// For the first picture of a batch. Empty unless the outputs are a detector's.
std::optional<Detections> find_detections(const OrderedOutputs& outputs, const FedPhoto& photo,
                                          double least_score);

void print_detections(const Detections& detections, const std::vector<std::string>& labels);

Picture with_boxes(Picture picture, const Detections& detections);

}  // namespace nncc
