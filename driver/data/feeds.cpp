#include "driver/data/feeds.h"

#include <spdlog/spdlog.h>

#include <random>

#include "compiler/support/text.h"
#include "frontends/model.h"

namespace nncc {
namespace {

/// Both a name and a path may hold '=', so the cut is made where it leaves a file that exists.
std::pair<std::string, Path> name_and_path(const std::string& feed) {
  std::error_code ignored;
  const size_t first = feed.find('=');
  if (first == std::string::npos || std::filesystem::exists(feed, ignored)) return {"", feed};
  size_t cut = first;
  while (cut != std::string::npos && !std::filesystem::exists(feed.substr(cut + 1), ignored))
    cut = feed.find('=', cut + 1);
  if (cut == std::string::npos) cut = first;
  return {feed.substr(0, cut), feed.substr(cut + 1)};
}

NamedTensors read_feeds(const std::vector<std::string>& feeds) {
  NamedTensors all;
  for (const std::string& feed : feeds) {
    const auto [given_name, path] = name_and_path(feed);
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

Tensor take_feed(NamedTensors& feeds, const op::Input& input, bool is_only_input) {
  auto found = feeds.find(input.name);
  for (const std::string& other : {input.name + ":0", without_port_zero(input.name)}) {
    if (found == feeds.end()) found = feeds.find(other);
  }
  if (found == feeds.end() && is_only_input) found = feeds.find("");
  if (found == feeds.end()) {
    std::vector<std::string> names;
    for (const auto& [name, tensor] : feeds) names.push_back(name);
    throw UserError(fmt::format("there is no data for input {} ({}){}", in_quotes(input.name),
                                to_string(input.type),
                                names.empty() ? "" : "; --feed has " + list_names(names)),
                    "--feed " + shell_word(input.name + "=x.npy"));
  }
  Tensor tensor = feeds.extract(found).mapped();
  if (tensor.type() != input.type) {
    throw UserError(fmt::format("input {} is {}, but the data is {}", in_quotes(input.name),
                                to_string(input.type), to_string(tensor.type())),
                    tensor.dtype() == input.type.dtype
                        ? ""
                        : fmt::format("save it with .astype('{}')", name_of(input.type.dtype)));
  }
  return tensor;
}

}  // namespace

FedModel import_with_feeds(const Options& options, WithoutFeed without_feed) {
  NamedTensors feeds = read_feeds(options.feeds);
  ImportOptions import = options.import;
  for (const auto& [name, tensor] : feeds) {
    // Pixels do not have the layout in which the model declares its sizes.
    const bool are_pixels = std::ranges::any_of(import.images, [&, &fed = name](const auto& image) {
      return fed.empty() || image.first.empty() ||
             without_port_zero(image.first) == without_port_zero(fed);
    });
    if (!are_pixels) import.fed[name] = tensor.type();
  }

  FedModel model{import_model(options.model, import)};
  const std::vector<op::Input> inputs = model.graph.inputs();
  const bool makes_up_data = options.feeds.empty() && without_feed == WithoutFeed::UseRandomData;
  for (const op::Input& input : inputs) {
    model.inputs.push_back(makes_up_data ? random_tensor(input.type, model.inputs.size())
                                         : take_feed(feeds, input, inputs.size() == 1));
  }
  for (const auto& [name, tensor] : feeds)
    spdlog::warn("warning: --feed has {}, which is no input of the model", in_quotes(name));
  return model;
}

Tensor random_tensor(const TensorType& type, uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<double> values(product(type.sizes()), 0.0);
  if (is_float(type.dtype)) {
    for (double& value : values) value = std::ldexp(static_cast<double>(random()), -31) - 1;
  }
  return Tensor::of_reals(type.dtype, type.sizes(), values);
}

}  // namespace nncc
