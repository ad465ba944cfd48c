#pragma once

#include "compiler/passes/picture_settings.h"
#include "driver/data/picture.h"

/// Between pictures and a model's tensors.
namespace nncc {

struct ImageAxes {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
};

/// For three or four axes, with 1 or 3 channels before or after the height and width.
std::optional<ImageAxes> image_axes(const Ints& sizes);

struct ImageTensor {
  Tensor tensor;
  int64_t height = 0;
  int64_t width = 0;
};

/// Fits the photo to the input's size, and repeats it over a batch.
ImageTensor to_input(const Picture& photo, const op::Input& input, const PictureSettings& settings);

struct Rendering {
  Picture picture;
  /// How the values became colours, in words.
  std::string method;
};

/// Large enough in two axes that it is no list of boxes or features.
bool looks_like_image(const Tensor& output);
/// The first of a batch. More than three channels are scores of classes, each with its colour.
Rendering to_picture(const Tensor& output, const PictureSettings& settings);

}  // namespace nncc
