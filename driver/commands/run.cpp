#include <algorithm>

#include "devices/model_runner.h"
#include "driver/commands/commands.h"
#include "driver/compilation.h"
#include "driver/data/classes.h"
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

/// Where --save says; or, if a photo has become one image, under a name made from the photo's.
void save_picture(const NamedTensors& outputs, const Options& options) {
  Path path = options.save;
  const Tensor& image = outputs.begin()->second;
  if (path.empty() && outputs.size() == 1 && looks_like_image(image)) {
    for (const std::string& feed : options.feeds) {
      const Path photo = name_and_path(feed).second;
      if (is_photo(photo)) path = photo.stem().string() + "-nncc.png";
    }
  }
  if (!names_picture(path)) return;
  if (outputs.size() != 1) {
    throw UserError(fmt::format("a picture shows one output, and there are {}", outputs.size()),
                    "--output " + shell_word(outputs.begin()->first));
  }
  const Rendering rendering = in_context("output " + in_quotes(outputs.begin()->first), [&] {
    return to_picture(image, {options.import.mean, options.import.deviation, options.takes_bgr});
  });
  write_output(saved_file(path), encode_picture(path, rendering.picture));
  fmt::print("saved {}: {}\n", printable(path.string()), rendering.method);
}

}  // namespace

ExitStatus run_command(const Options& options) {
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
  Rows rows;
  for (const Tensor& output : runner.outputs()) {
    const std::string& name = compilation.optimized.outputs[rows.size()].name;
    named[name] = output;
    rows.push_back({printable(name), to_string(output.type()), preview(output)});
  }
  if (!options.save.empty() && !names_picture(options.save))
    write_output(saved_file(options.save), encode_arrays(options.save, named));
  print_table(rows, "<<<");
  if (!options.labels.empty() || feeds_photo(options.feeds)) print_top_classes(named, labels);
  save_picture(named, options);
  return ExitStatus::Done;
}

}  // namespace nncc
