#include "driver/data/inputs.h"

#include "driver/data/frames.h"
#include "driver/data/image_tensors.h"
#include "driver/data/named_files.h"
#include "support/text.h"

namespace nncc {
namespace {

/// As it is after a reset.
Tensor initial_state(const op::Input& input) {
  const Ints sizes = lowest_sizes(input.type.shape);
  return input.initial.value_or(
      Tensor::of_integers(input.type.dtype, sizes, Ints(product(sizes), 0)));
}

Tensor take_feed(NamedTensors& feeds, const op::Input& input, bool is_only_input) {
  const auto found = find_feed(feeds, input, is_only_input);
  if (found == feeds.end()) {
    std::vector<std::string> names;
    for (const auto& [name, tensor] : feeds) names.push_back(name);
    throw UserError(fmt::format("there is no data for input {} ({}){}", in_quotes(input.name),
                                to_string(input.type),
                                names.empty() ? "" : "; --feed has " + list_names(names)),
                    "--feed " + shell_word(input.name + "=x.npy"));
  }
  Tensor tensor = feeds.extract(found).mapped();
  // Sizes that are chosen at run time are checked then.
  const auto fits = [](const Dim& size, int64_t fed) { return !size.is_constant() || size == fed; };
  if (tensor.dtype() != input.type.dtype ||
      !std::ranges::equal(input.type.shape, tensor.sizes(), fits)) {
    throw UserError(fmt::format("input {} is {}, but the data is {}", in_quotes(input.name),
                                to_string(input.type), to_string(tensor.type())),
                    tensor.dtype() == input.type.dtype
                        ? ""
                        : fmt::format("save it with .astype('{}')", name_of(input.type.dtype)));
  }
  return tensor;
}

FedPhoto seen_at(Picture picture, int64_t height, int64_t width, const op::Framing& framing) {
  const runtime::Placement<int32_t> placement = placement_of(picture, height, width, framing);
  return {std::move(picture), height, width, placement};
}

FedPhoto feed_as_frame(Picture photo, const FrameInput& input, NamedTensors& data) {
  const op::FromPixels& conversion = input.conversion;
  Picture frame = frame_of(photo, input);
  data = encode_frame(frame, input);
  if (conversion.size.empty()) {
    const auto [width, height] = conversion.framing.turned(frame.width, frame.height);
    return seen_at(std::move(photo), height, width, conversion.framing);
  }
  const bool has_own_size = frame.height == photo.height && frame.width == photo.width;
  FedPhoto fed =
      seen_at(std::move(frame), conversion.size[0], conversion.size[1], conversion.framing);
  if (!has_own_size)
    fed.note = "note: a photo that does not have the size of --frame is resized and cropped to it";
  return fed;
}

FedPhoto feed_as_tensor(Picture photo, const op::Input& input, const PictureSettings& settings,
                        NamedTensors& data) {
  const auto [tensor, height, width] = to_input(photo, input, settings);
  data.emplace(input.name, tensor);
  FedPhoto fed = seen_at(std::move(photo), height, width, settings.framing);
  if (is_float(input.type.dtype) && !settings.scales()) {
    fed.note = fmt::format(
        "note: input {} gets pixels from 0 to 255{}; if the model was trained on another range, "
        "give --mean and --std",
        in_quotes(input.name), fed.picture.is_deep ? ", which are the 16-bit values over 257" : "");
  }
  return fed;
}

/// Replaces each frame that is fed as one matrix by its planes.
void split_frames(const Graph& graph, NamedTensors& feeds) {
  const bool has_one_input = models_own_inputs(graph).size() == 1;
  for (const auto& [name, input] : frame_inputs_of(graph)) {
    const auto found = find_feed(feeds, input.planes[0], has_one_input);
    if (found == feeds.end()) continue;
    NamedTensors planes =
        in_context("input " + in_quotes(name), [&] { return split_frame(found->second, input); });
    if (!planes.empty()) feeds.erase(found);
    feeds.merge(planes);
  }
}

}  // namespace

std::vector<op::Input> inputs_to_feed(const Graph& graph) {
  std::vector<op::Input> inputs = graph.inputs();
  std::erase_if(inputs, [&](const op::Input& input) { return graph.is_state(input); });
  return inputs;
}

std::vector<op::Input> models_own_inputs(const Graph& graph) {
  std::vector<op::Input> inputs = inputs_to_feed(graph);
  for (const auto& [name, frame] : frame_inputs_of(graph)) {
    for (const op::Input& plane : std::span(frame.planes).subspan(1))
      std::erase_if(inputs, [&](const op::Input& input) { return input.name == plane.name; });
  }
  return inputs;
}

FedPhoto feed_photo(const std::string& name, Picture photo, const Graph& graph,
                    const ImportOptions& import, NamedTensors& feeds) {
  const std::vector<op::Input> inputs = models_own_inputs(graph);
  const auto input = std::ranges::find_if(
      inputs, [&](const op::Input& each) { return names_input(name, each.name); });
  if (input == inputs.end() || (name.empty() && inputs.size() > 1)) {
    std::vector<std::string> names;
    for (const op::Input& each : inputs) names.push_back(each.name);
    throw UserError("a photo needs the name of an input: " + list_names(names),
                    "--feed NAME=photo.jpg");
  }
  const std::map<std::string, FrameInput> frames = frame_inputs_of(graph);
  NamedTensors data;
  FedPhoto fed = in_context("input " + in_quotes(input->name), [&] {
    return frames.contains(input->name)
               ? feed_as_frame(std::move(photo), frames.at(input->name), data)
               : feed_as_tensor(std::move(photo), *input, import.pictures, data);
  });
  feeds.merge(data);
  if (!data.empty())
    throw UsageError(fmt::format("--feed gives {} twice", in_quotes(data.begin()->first)));
  return fed;
}

NamedTensors::iterator find_feed(NamedTensors& feeds, const op::Input& input, bool is_only_input) {
  auto found = feeds.find(input.name);
  for (const std::string& other : {input.name + ":0", without_port_zero(input.name)}) {
    if (found == feeds.end()) found = feeds.find(other);
  }
  return found == feeds.end() && is_only_input ? feeds.find("") : found;
}

std::vector<Tensor> take_inputs(const Graph& graph, NamedTensors& feeds) {
  split_frames(graph, feeds);
  const bool has_one_input = inputs_to_feed(graph).size() == 1;
  std::vector<Tensor> tensors;
  for (const op::Input& input : graph.inputs()) {
    const bool is_state = graph.is_state(input);
    tensors.push_back(is_state && find_feed(feeds, input, false) == feeds.end()
                          ? initial_state(input)
                          : take_feed(feeds, input, has_one_input && !is_state));
  }
  return tensors;
}

}  // namespace nncc
