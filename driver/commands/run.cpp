#include <algorithm>

#include "codegen/device/model_runner.h"
#include "compiler/support/text.h"
#include "driver/commands/commands.h"
#include "driver/compilation.h"
#include "driver/data/feeds.h"
#include "driver/table.h"

namespace nncc {
namespace {

std::string preview(const Tensor& tensor) {
  constexpr size_t kMostShown = 10;
  const std::vector<double> values = tensor.reals();
  if (values.size() <= kMostShown) return fmt::format("{:.6g}", fmt::join(values, " "));
  const auto [least, most] = std::ranges::minmax_element(values);
  return fmt::format("from {:.6g} to {:.6g}, largest at {}", *least, *most, most - values.begin());
}

}  // namespace

ExitStatus run_command(const Options& options) {
  FedModel model = import_with_feeds(options, WithoutFeed::Refuse);
  const Compilation compilation = compile(std::move(model.graph), options);
  ModelRunner runner(compilation, options.device(), options.weights);
  runner.open(options.threads);
  runner.set_inputs(model.inputs);
  runner.run();

  NamedTensors named;
  Rows rows;
  for (const Tensor& output : runner.outputs()) {
    const std::string& name = compilation.scheduled.program.outputs[rows.size()].name;
    named[name] = output;
    rows.push_back({printable(name), to_string(output.type()), preview(output)});
  }
  if (!options.save.empty()) write_arrays(options.save, named);
  print_table(rows, "<<<");
  return ExitStatus::Done;
}

}  // namespace nncc
