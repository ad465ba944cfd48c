#pragma once

#include "compiler/ir/graph.h"
#include "driver/data/numpy.h"
#include "driver/data/picture.h"

/// The data for inputs that take pixels.
namespace nncc {

struct FrameInput {
  op::FromPixels conversion;
  std::vector<op::Input> planes;
};

/// By the name of their first plane.
std::map<std::string, FrameInput> frame_inputs_of(const Graph& graph);

/// The frame of a camera that sees the photo. It has the photo's size, if the input allows.
Picture frame_of(const Picture& photo, const FrameInput& input);

/// Repeats the frame over a batch.
NamedTensors encode_frame(const Picture& frame, const FrameInput& input);

/// Cuts a matrix that holds all planes of a frame in turn, as OpenCV has it. Empty for other data.
NamedTensors split_frame(const Tensor& matrix, const FrameInput& input);

}  // namespace nncc
