#pragma once

#include "driver/data/numpy.h"
#include "driver/data/picture.h"
#include "frontends/model.h"

/// From arrays and photos to a graph's inputs.
namespace nncc {

/// Those that a caller gives, so without the state.
std::vector<op::Input> inputs_to_feed(const Graph& graph);

/// Adds a photo to `feeds`, as the input that `name` stands for takes it. Returns a note for the
/// user, or nothing.
std::string feed_photo(const std::string& name, const Picture& photo,
                       const std::vector<op::Input>& inputs, const ImportOptions& import,
                       bool takes_bgr, NamedTensors& feeds);

/// The array for an input, or the end. One with no name serves a graph's only input.
NamedTensors::iterator find_feed(NamedTensors& feeds, const op::Input& input, bool is_only_input);

/// Takes all inputs out of `feeds`, in call order. State that is not there is as after a reset.
std::vector<Tensor> take_inputs(const Graph& graph, NamedTensors& feeds);

}  // namespace nncc
