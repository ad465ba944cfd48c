#include "codegen/device/model_runner.h"
#include "compiler/ir/graph_evaluator.h"
#include "compiler/support/text.h"
#include "driver/commands/commands.h"
#include "driver/compilation.h"
#include "driver/data/feeds.h"
#include "driver/progress.h"
#include "frontends/declared.h"

namespace nncc {
namespace {

/// The evaluator continues from each kernel's compiled result, so rounding does not build up, and
/// the first kernel that differs is the one at fault.
/// Returns the largest error, or nothing if a kernel differs.
std::optional<double> verify_kernels(ModelRunner& runner, const Compilation& compilation,
                                     std::span<const Tensor> inputs, Tolerance tolerance) {
  const std::vector<Kernel>& kernels = compilation.scheduled.program.kernels;
  GraphEvaluator evaluator(compilation.optimized, inputs);
  double worst = 0;
  Progress progress("checking kernels");
  int64_t checked = 0;
  runner.set_inputs(inputs);
  runner.begin_run();
  while (const std::optional<KernelCall> call = runner.advance()) {
    const int64_t i = call->kernel;
    // A loop is checked as a whole, by what follows it.
    if (kernels[i].is_in_loop || kernels[i].carries) continue;
    Tensor& expected = evaluator.value(kernels[i].value);
    Tensor got = runner.result_of(*call);
    tolerance.steps = rounds_inexact_floats(kernels[i].workload) ? 1 : 0;
    const Comparison comparison = compare(got, expected, tolerance);
    if (!comparison.difference.empty()) {
      fmt::print(
          "kernel {} differs from the evaluator: {}\n  kernel:   {}\n  nodes:    {}\n  schedule: "
          "{}\n",
          i, comparison.difference, summarize(kernels[i].workload), list_names(kernels[i].sources),
          describe_schedule(compilation.scheduled.plan_of(i)));
      return std::nullopt;
    }
    worst = std::max(worst, comparison.error);
    expected = std::move(got);
    ++checked;
    progress(i + 1, std::ssize(kernels));
  }
  fmt::print("{} kernels agree with the evaluator (largest error {:.1e})\n", checked, worst);
  return worst;
}

/// In call order; an output that the file does not have is not compared.
std::vector<std::optional<Tensor>> read_expected(const Path& path,
                                                 const std::vector<Output>& outputs) {
  std::vector<std::string> names;
  for (const Output& output : outputs) names.push_back(output.name);
  std::vector<std::optional<Tensor>> expected(outputs.size());
  const NamedTensors arrays = read_arrays(path);
  require(!arrays.empty(), "{} holds no arrays", in_quotes(path.string()));
  for (const auto& [name, tensor] : arrays) {
    const bool is_the_only =
        outputs.size() == 1 && arrays.size() == 1 && (name.empty() || name == "arr_0");
    const bool is_exact = std::ranges::count(names, name) > 0;
    const auto matches = [&, &given = name](const std::string& output) {
      return is_the_only ||
             (is_exact ? output == given : without_port_zero(output) == without_port_zero(given));
    };
    require(std::ranges::any_of(names, matches), "{} has {}, but the outputs are {}",
            in_quotes(path.string()), in_quotes(name), list_names(names));
    for (size_t i = 0; i < names.size(); ++i) {
      if (matches(names[i])) expected[i] = tensor;
    }
  }
  return expected;
}

bool verify_outputs(const std::vector<Output>& ports, const std::vector<Tensor>& got,
                    const std::vector<std::optional<Tensor>>& expected,
                    const Tolerance& tolerance) {
  bool all_agree = true;
  for (size_t i = 0; i < ports.size(); ++i) {
    std::string verdict = "has no expected value";
    if (const std::optional<Tensor>& wanted = expected[i]) {
      const Comparison comparison = compare(got[i], *wanted, tolerance);
      const bool agrees = comparison.difference.empty();
      verdict = agrees ? fmt::format("agrees (error {:.1e})", comparison.error)
                       : "differs: " + comparison.difference;
      all_agree = all_agree && agrees;
    }
    fmt::print("output {} {}\n", in_quotes(ports[i].name), verdict);
  }
  return all_agree;
}

/// Where the outputs are not meant to be the same.
void report_errors(const std::vector<Output>& ports, const std::vector<Tensor>& got,
                   const std::vector<Tensor>& exact, std::string_view cause) {
  for (size_t i = 0; i < ports.size(); ++i) {
    fmt::print("output {}: {} changes it by up to {:.1e} of its largest magnitude\n",
               in_quotes(ports[i].name), cause, compare(got[i], exact[i], {}).error);
  }
}

bool rounds_to_bytes(const Graph& graph) {
  return std::ranges::any_of(graph.nodes,
                             [](const Node& node) { return node.as<op::Quantize>() != nullptr; });
}

}  // namespace

ExitStatus verify_command(const Options& options) {
  const FedModel model = import_with_feeds(options, WithoutFeed::UseRandomData);
  std::vector<std::optional<Tensor>> expected;
  if (!options.expect.empty()) expected = read_expected(options.expect, model.graph.outputs);
  const Compilation compilation = compile(model.graph, options);
  ModelRunner runner(compilation, options.device(), options.weights);
  runner.open(options.threads);
  runner.set_inputs(model.inputs);
  runner.run();
  const std::vector<Tensor> outputs = runner.outputs();

  const std::vector<Output>& ports = model.graph.outputs;
  if (options.expect.empty()) {
    const std::optional<double> error =
        verify_kernels(runner, compilation, model.inputs, options.tolerance);
    if (!error) return ExitStatus::Differs;
    // The graph as imported, so that the passes are checked too.
    const std::vector<Tensor> exact = evaluate_outputs(model.graph, model.inputs);
    const bool has_narrow_weights = options.weight_type != DType::Float32;
    // The last bit of a float can tip a rounding, and every later layer spreads that step.
    if (has_narrow_weights || (*error > 0 && rounds_to_bytes(model.graph))) {
      report_errors(ports, outputs, exact,
                    has_narrow_weights
                        ? fmt::format("--weight-type={}", name_of(options.weight_type))
                        : "the rounding of floats to integers");
      return ExitStatus::Done;
    }
    expected = {exact.begin(), exact.end()};
  }
  const bool agree = verify_outputs(ports, outputs, expected, options.tolerance);
  return agree ? ExitStatus::Done : ExitStatus::Differs;
}

}  // namespace nncc
