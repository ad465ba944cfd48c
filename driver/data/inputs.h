#pragma once

#include "driver/data/numpy.h"
#include "driver/data/picture.h"
#include "frontends/model.h"

/// From arrays and photos to a graph's inputs.
namespace nncc {

/// Those that a caller gives, so without the state.
std::vector<op::Input> inputs_to_feed(const Graph& graph);

/// The same, with only the first plane of each frame.
std::vector<op::Input> models_own_inputs(const Graph& graph);

/// A photo as a model sees it.
struct FedPhoto {
  /// The photo, or the frame that was made of it for --frame.
  Picture picture;
  /// Of the model's picture, and where `picture` lies in that.
  int64_t height = 0;
  int64_t width = 0;
  runtime::Placement<int32_t> placement{};
  /// For the user, or empty.
  std::string note;
};

/// Adds a photo to `feeds`, as the input that `name` stands for takes it.
FedPhoto feed_photo(const std::string& name, Picture photo, const Graph& graph,
                    const ImportOptions& import, NamedTensors& feeds);

/// The array for an input, or the end. One with no name serves a graph's only input.
NamedTensors::iterator find_feed(NamedTensors& feeds, const op::Input& input, bool is_only_input);

/// Takes all inputs out of `feeds`, in call order. State that is not there is as after a reset.
std::vector<Tensor> take_inputs(const Graph& graph, NamedTensors& feeds);

}  // namespace nncc
