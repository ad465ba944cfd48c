#include <algorithm>

#include "devices/model_runner.h"
#include "driver/commands/commands.h"
#include "driver/compilation.h"
#include "driver/data/classes.h"
#include "driver/data/detections.h"
#include "driver/data/image_tensors.h"
#include "driver/data/named_files.h"
#include "driver/data/picture_files.h"
#include "driver/feeds.h"
#include "driver/outputs.h"
#include "driver/table.h"
#include "support/text.h"

namespace nncc {
namespace {

std::string preview(const Tensor& tensor) {
  constexpr size_t kMostShown = 10;
  const std::vector<double> values = tensor.reals();
  if (values.size() <= kMostShown) return fmt::format("{:.6g}", fmt::join(values, " "));
  const auto [least, most] = std::ranges::minmax_element(values);
  return fmt::format("from {:.6g} to {:.6g}, largest at {}", *least, *most, most - values.begin());
}

/// Where --save says; or, if the result `is_to_be_seen`, under a name made from the photo's.
std::optional<Path> picture_path(const Options& options, bool is_to_be_seen) {
  Path path = options.save;
  if (path.empty() && is_to_be_seen) {
    for (const std::string& feed : options.feeds) {
      const Path photo = name_and_path(feed).second;
      if (is_photo(photo)) path = photo.stem().string() + "-nncc.png";
    }
  }
  return names_picture(path) ? std::optional(path) : std::nullopt;
}

void save_picture(const Path& path, const Rendering& rendering) {
  write_output(saved_file(path), encode_picture(path, rendering.picture));
  fmt::print("saved {}: {}\n", printable(path.string()), rendering.method);
}

void save_only_output(const NamedTensors& outputs, const Options& options) {
  const auto& [name, image] = *outputs.begin();
  const std::optional<Path> path =
      picture_path(options, outputs.size() == 1 && looks_like_image(image));
  if (!path) return;
  if (outputs.size() != 1) {
    throw UserError(fmt::format("a picture shows one output, and there are {}", outputs.size()),
                    "--output " + shell_word(name));
  }
  save_picture(*path, in_context("output " + in_quotes(name),
                                 [&] { return to_picture(image, options.import.pictures); }));
}

}  // namespace

ExitStatus run_command(const Options& options) {
  options.device().check_can_start(options.target);
  const std::vector<std::string> labels =
      options.labels.empty() ? std::vector<std::string>() : read_labels(options.labels);
  FedModel model = import_with_feeds(options, WithoutFeed::Refuse);
  const Compilation compilation =
      compile(std::move(model.graph), options.target, options.compile_settings());
  ModelRunner runner(compilation, options.device(), options.weights);
  runner.open(options.threads);
  runner.set_inputs(model.inputs);
  runner.run();

  NamedTensors named;
  OrderedOutputs ordered;
  Rows rows;
  for (const Tensor& output : runner.outputs()) {
    const std::string& name = compilation.optimized.outputs[rows.size()].name;
    named[name] = output;
    ordered.emplace_back(name, output);
    rows.push_back({printable(name), to_string(output.type()), preview(output)});
  }
  if (!options.save.empty() && !names_picture(options.save))
    write_output(saved_file(options.save), encode_arrays(options.save, named));
  print_table(rows, "<<<");
  const std::optional<Detections> detections =
      model.photos.size() == 1 ? find_detections(ordered, model.photos[0], options.least_score)
                               : std::nullopt;
  if (detections) {
    print_detections(*detections, labels);
    if (const std::optional<Path> path = picture_path(options, true))
      save_picture(*path,
                   {with_boxes(model.photos[0].picture, *detections), "a box for each object"});
  } else {
    if (!options.labels.empty() || !model.photos.empty()) print_top_classes(named, labels);
    save_only_output(named, options);
  }
  return ExitStatus::Done;
}

}  // namespace nncc
