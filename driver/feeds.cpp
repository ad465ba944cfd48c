#include "driver/feeds.h"

#include <random>

#include "driver/data/image_tensors.h"
#include "driver/data/inputs.h"
#include "driver/data/named_files.h"
#include "driver/data/picture_files.h"
#include "driver/outputs.h"
#include "frontends/model.h"
#include "support/log.h"
#include "support/text.h"

namespace nncc {
namespace {

NamedTensors read_feeds(const std::vector<std::string>& feeds) {
  NamedTensors all;
  for (const std::string& feed : feeds) {
    const auto [given_name, path] = name_and_path(feed);
    if (is_photo(path)) continue;
    const NamedTensors arrays = read_arrays(path);
    require(given_name.empty() || arrays.size() == 1,
            "{} holds {} arrays, so it cannot stand for {} alone", in_quotes(path.string()),
            arrays.size(), in_quotes(given_name));
    for (const auto& [own_name, tensor] : arrays) {
      // "arr_0" is what numpy.savez calls an array that was given no name.
      const bool is_unnamed = arrays.size() == 1 && own_name == "arr_0";
      const std::string name = given_name.empty() && !is_unnamed ? own_name : given_name;
      if (!all.emplace(name, tensor).second) {
        throw UsageError(fmt::format("--feed gives {} twice",
                                     name.empty() ? "an array with no name" : in_quotes(name)),
                         "--feed NAME=x.npy");
      }
    }
  }
  return all;
}

/// By the name that it was given.
std::map<std::string, Picture> read_photos(const std::vector<std::string>& feeds) {
  std::map<std::string, Picture> photos;
  for (const std::string& feed : feeds) {
    const auto [name, path] = name_and_path(feed);
    if (is_photo(path) && !photos.emplace(name, read_photo(path)).second)
      throw UsageError("--feed gives two photos for one input", "--feed NAME=photo.jpg");
  }
  return photos;
}

/// Where the model and the flags leave the height and width open, they are the photo's.
void take_open_sizes(const std::string& name, const Picture& photo, const Options& options,
                     ImportOptions& import) {
  const std::vector<DeclaredTensor> inputs = summarize_model(options.model, options.import).inputs;
  for (DeclaredTensor input : inputs) {
    const bool has_shape = std::ranges::any_of(
        import.shapes, [&](const auto& shape) { return names_input(shape.first, input.name); });
    if (!names_input(name, input.name) || (name.empty() && inputs.size() > 1) || has_shape ||
        !input.shape)
      continue;
    Ints sizes;
    bool has_range = false;
    for (const DeclaredSize& size : *input.shape) {
      const SizeRange given =
          import.dims.contains(size.name) ? import.dims[size.name] : SizeRange{-1};
      has_range = has_range || given.lowest != given.highest;
      sizes.push_back(size.value ? size.value->highest() : given.lowest);
    }
    if (has_range) continue;
    const std::optional<ImageAxes> axes = image_axes(sizes);
    if (!axes || (sizes[axes->height] >= 0 && sizes[axes->width] >= 0)) continue;
    const auto [width, height] = import.pictures.framing.turned(photo.width, photo.height);
    if (sizes[axes->height] < 0) sizes[axes->height] = height;
    if (sizes[axes->width] < 0) sizes[axes->width] = width;
    std::ranges::replace(sizes, -1, 1);
    import.shapes[input.name] = fixed_sizes(sizes);
  }
}

/// A mask of zeros would leave a model nothing to work on, and some refuse it.
Tensor made_up_input(const op::Input& input, uint32_t seed) {
  if (is_float(input.type.dtype) || !input.name.ends_with("attention_mask"))
    return random_tensor(input.type, seed);
  const Ints sizes = typical_sizes(input.type.shape);
  return Tensor::of_reals(input.type.dtype, sizes, std::vector(product(sizes), 1.0));
}

}  // namespace

FedModel import_with_feeds(const Options& options, WithoutFeed without_feed) {
  NamedTensors feeds = read_feeds(options.feeds);
  ImportOptions import = options.import;
  for (const auto& [name, tensor] : feeds) {
    // Pixels do not have the layout in which the model declares its sizes.
    const bool are_pixels = std::ranges::any_of(import.images, [&, &fed = name](const auto& image) {
      const auto is_fed = [&](const op::Plane& plane) {
        return fed.ends_with(plane.suffix) &&
               names_input(image.first, fed.substr(0, fed.size() - plane.suffix.size()));
      };
      return fed.empty() || std::ranges::any_of(layout_of(image.second).planes, is_fed);
    });
    if (!are_pixels) import.fed[name] = tensor.type();
  }
  std::map<std::string, Picture> photos = read_photos(options.feeds);
  for (const auto& [name, photo] : photos) take_open_sizes(name, photo, options, import);

  FedModel model{import_model(options.model, import)};
  check_outputs_of(options);
  for (auto& [name, photo] : photos) {
    model.photos.push_back(feed_photo(name, std::move(photo), model.graph, options.import, feeds));
    if (!model.photos.back().note.empty()) logging::info("{}", model.photos.back().note);
  }
  for (const op::Input& input : model.graph.inputs()) {
    if (input.name == op::Random::kState && options.seed != 0)
      feeds.emplace(input.name, Tensor::list({static_cast<int64_t>(options.seed), 0}));
  }
  if (options.feeds.empty() && without_feed == WithoutFeed::UseRandomData) {
    for (const op::Input& input : model.graph.inputs())
      model.inputs.push_back(made_up_input(input, model.inputs.size()));
  } else {
    model.inputs = take_inputs(model.graph, feeds);
  }
  for (const auto& [name, tensor] : feeds)
    logging::warn("warning: --feed has {}, which is no input of the model", in_quotes(name));
  return model;
}

Tensor random_tensor(const TensorType& type, uint32_t seed) {
  std::mt19937 random(seed);
  const Ints sizes = typical_sizes(type.shape);
  std::vector<double> values(product(sizes), 0.0);
  if (is_float(type.dtype)) {
    for (double& value : values) value = std::ldexp(static_cast<double>(random()), -31) - 1;
  }
  return Tensor::of_reals(type.dtype, sizes, values);
}

}  // namespace nncc
