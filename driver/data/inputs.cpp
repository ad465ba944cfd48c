#include "driver/data/inputs.h"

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

}  // namespace

std::vector<op::Input> inputs_to_feed(const Graph& graph) {
  std::vector<op::Input> inputs = graph.inputs();
  std::erase_if(inputs, [&](const op::Input& input) { return graph.is_state(input); });
  return inputs;
}

std::string feed_photo(const std::string& name, const Picture& photo,
                       const std::vector<op::Input>& inputs, const ImportOptions& import,
                       bool takes_bgr, NamedTensors& feeds) {
  const auto input = std::ranges::find_if(
      inputs, [&](const op::Input& each) { return names_input(name, each.name); });
  if (input == inputs.end() || (name.empty() && inputs.size() > 1)) {
    std::vector<std::string> names;
    for (const op::Input& each : inputs) names.push_back(each.name);
    throw UserError("a photo needs the name of an input: " + list_names(names),
                    "--feed NAME=photo.jpg");
  }
  PhotoConversion conversion{import.mean, import.deviation, takes_bgr};
  for (const auto& [image, format] : import.images) {
    if (names_input(image, input->name)) conversion.pixels = format;
  }
  const Tensor data = in_context("input " + in_quotes(input->name),
                                 [&] { return to_input(photo, *input, conversion); });
  if (!feeds.emplace(input->name, data).second)
    throw UsageError(fmt::format("--feed gives {} twice", in_quotes(input->name)));
  if (!is_float(data.dtype()) || conversion.scales()) return {};
  return fmt::format(
      "note: input {} gets pixels from 0 to 255{}; if the model was trained on another range, "
      "give --mean and --std",
      in_quotes(input->name), photo.is_deep ? ", which are the 16-bit values over 257" : "");
}

NamedTensors::iterator find_feed(NamedTensors& feeds, const op::Input& input, bool is_only_input) {
  auto found = feeds.find(input.name);
  for (const std::string& other : {input.name + ":0", without_port_zero(input.name)}) {
    if (found == feeds.end()) found = feeds.find(other);
  }
  return found == feeds.end() && is_only_input ? feeds.find("") : found;
}

std::vector<Tensor> take_inputs(const Graph& graph, NamedTensors& feeds) {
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
