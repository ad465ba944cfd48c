// nncc_runs takes the flags of `nncc run`. It builds the model once, runs it on each --feed X.npz,
// and writes X.out.npz. A feed holds the state too. Code for AVX-512 that this CPU cannot run is
// compiled, and its schedules then run as AVX2 code.

#include <algorithm>

#include "devices/model_runner.h"
#include "driver/command_line.h"
#include "driver/compilation.h"
#include "driver/data/numpy.h"
#include "tests/common/stand_ins.h"

namespace nncc::testing {
namespace {

/// With guard pages on either side, and on one thread and on three, which must agree.
std::vector<Tensor> run_guarded(ModelRunner& runner, std::span<const Tensor> inputs) {
  const auto run = [&](int64_t threads, runner::Guards guards, runner::Sharing sharing) {
    runner.open(threads, guards, sharing);
    runner.set_inputs(inputs);
    runner.run();
    return runner.outputs();
  };
  const std::vector<Tensor> alone = run(1, runner::Guards::After, runner::Sharing::OwnPool);
  ensure(std::ranges::equal(run(3, runner::Guards::Before, runner::Sharing::Crew), alone, {},
                            &Tensor::bytes, &Tensor::bytes),
         "one thread and three give different bits");
  return alone;
}

void run_on_feeds(Options options) {
  const Graph graph = import_model(options.model, options.import);
  if (options.target.has("avx512f") && !options.device().can_run(options.target)) {
    compile(graph, options.target, options.compile_settings());
    options.target = avx2_stand_in(options.target);
    options.platforms = {{options.target}};
    // The cache would take this code for that of AVX2's own schedules.
    options.cache.folder /= "stand-in";
  }
  Compilation compilation = compile(graph, options.target, options.compile_settings());
  share_every_task(compilation.scheduled);
  ModelRunner runner(compilation, options.device(), options.weights);
  for (const std::string& feed : options.feeds) {
    const NamedTensors given = read_arrays(feed);
    std::vector<Tensor> inputs;
    for (const op::Input& input : graph.inputs()) inputs.push_back(given.at(input.name));
    NamedTensors named;
    for (const Tensor& output : run_guarded(runner, inputs))
      named.emplace(graph.outputs[named.size()].name, output);
    const Path path = Path(feed).replace_extension(".out.npz");
    write_file(path, encode_arrays(path, named));
  }
}

}  // namespace
}  // namespace nncc::testing

int main(int argc, char** argv) try {  // NOLINT(bugprone-exception-escape): only if printing fails.
  std::vector<std::string> arguments(argv, argv + argc);
  arguments[0] = "run";
  if (const auto invocation = nncc::parse_command_line(std::move(arguments)))
    nncc::testing::run_on_feeds(invocation->options);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
