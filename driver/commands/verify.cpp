#include "compiler/ir/graph_evaluator.h"
#include "devices/model_runner.h"
#include "driver/commands/commands.h"
#include "driver/compilation.h"
#include "driver/feeds.h"
#include "driver/progress.h"
#include "driver/verification/outputs.h"
#include "driver/verification/random_integers.h"
#include "driver/verification/roundings.h"
#include "frontends/declared.h"
#include "support/text.h"

namespace nncc {
namespace {

/// A kernel rounds to float16 at other places than the evaluator.
void excuse_halves(Comparison& comparison, const Tolerance& tolerance) {
  constexpr double kMostError = 0.01;
  if (!tolerance.absolute && comparison.error <= kMostError) comparison.difference.clear();
}

/// The evaluator continues from each kernel's compiled result, so rounding does not build up, and
/// the first kernel that differs is the one at fault.
bool verify_kernels(ModelRunner& runner, const Compilation& compilation, GraphEvaluator& evaluator,
                    Tolerance tolerance) {
  const std::vector<Kernel>& kernels = compilation.scheduled.program.kernels;
  std::set<Value> stored;
  for (const Kernel& kernel : kernels) stored.insert(kernel.value);
  double worst = 0;
  Progress progress("checking kernels");
  int64_t checked = 0;
  runner.begin_run();
  while (const std::optional<KernelCall> call = runner.advance()) {
    const int64_t i = call->kernel;
    // A loop is checked as a whole, by what follows it.
    if (kernels[i].is_in_loop || kernels[i].carries) continue;
    Tensor& expected = evaluator.value(kernels[i].value);
    Tensor got = runner.result_of(*call);
    tolerance.steps = rounds_inexact_floats(kernels[i].workload) ? 1 : 0;
    Comparison comparison = compare(got, expected, tolerance);
    if (kernels[i].workload.can_overflow) excuse_halves(comparison, tolerance);
    if (!comparison.difference.empty()) {
      comparison = compare(
          without_tipped_roundings(got, kernels[i].value, compilation.optimized, stored, evaluator),
          expected, tolerance);
    }
    if (!comparison.difference.empty()) {
      fmt::print(
          "kernel {} differs from the evaluator: {}\n  kernel:   {}\n  nodes:    {}\n  schedule: "
          "{}\n",
          i, comparison.difference, summarize(kernels[i].workload), list_names(kernels[i].sources),
          describe_schedule(compilation.scheduled.plan_of(i)));
      return false;
    }
    worst = std::max(worst, comparison.error);
    expected = std::move(got);
    ++checked;
    progress(i + 1, std::ssize(kernels));
  }
  fmt::print("{} kernels agree with the evaluator (largest error {:.1e})\n", checked, worst);
  return true;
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

void print_verdict(const Output& port, const OutputVerdict& verdict) {
  const auto& [difference, error] = verdict.comparison;
  std::string text =
      verdict.agrees() ? fmt::format("agrees (error {:.1e})", error) : "differs: " + difference;
  if (!verdict.excuse.empty()) {
    text = fmt::format("agrees: {} changes it by up to {:.1e} of its largest magnitude",
                       verdict.excuse, error);
  }
  fmt::print("output {} {}\n", in_quotes(port.name), text);
}

bool verify_outputs(const std::vector<Output>& ports, const std::vector<Tensor>& got,
                    const std::vector<std::optional<Tensor>>& expected,
                    const Tolerance& tolerance) {
  bool all_agree = true;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (const std::optional<Tensor>& wanted = expected[i]) {
      const OutputVerdict verdict{compare(got[i], *wanted, tolerance)};
      print_verdict(ports[i], verdict);
      all_agree = all_agree && verdict.agrees();
    } else {
      fmt::print("output {} has no expected value\n", in_quotes(ports[i].name));
    }
  }
  return all_agree;
}

/// A whole run must give what its kernels gave one at a time, whatever else may change outputs.
bool agrees_with_kernels(const Compilation& compilation, GraphEvaluator& evaluator,
                         std::span<const Tensor> outputs, const Tolerance& tolerance) {
  const bool rounds_in_loop =
      std::ranges::any_of(compilation.scheduled.program.kernels, [](const Kernel& kernel) {
        return kernel.is_in_loop && rounds_inexact_floats(kernel.workload);
      });
  const bool has_halves_in_loop = std::ranges::any_of(
      compilation.scheduled.program.kernels,
      [](const Kernel& kernel) { return kernel.is_in_loop && kernel.workload.can_overflow; });
  for (size_t i = 0; i < outputs.size() && !rounds_in_loop; ++i) {
    const Output& port = compilation.optimized.outputs[i];
    Comparison comparison = compare(outputs[i], evaluator.value(port.value), tolerance);
    if (has_halves_in_loop) excuse_halves(comparison, tolerance);
    if (comparison.difference.empty()) continue;
    fmt::print("output {} differs from what its kernels gave: {}\n", in_quotes(port.name),
               comparison.difference);
    return false;
  }
  return true;
}

bool verify_against_evaluator(const FedModel& model, const Compilation& compilation,
                              ModelRunner& runner, std::span<const Tensor> outputs,
                              const Options& options) {
  GraphEvaluator evaluator(compilation.optimized, model.inputs);
  runner.set_inputs(model.inputs);
  if (!verify_kernels(runner, compilation, evaluator, options.tolerance) ||
      !agrees_with_kernels(compilation, evaluator, outputs, options.tolerance))
    return false;
  // The graph as imported, so that the passes are checked too.
  const std::vector<OutputVerdict> verdicts =
      judge_outputs(model.graph, model.inputs, outputs, options.tolerance, options.weight_type,
                    options.precision);
  for (size_t i = 0; i < verdicts.size(); ++i) print_verdict(model.graph.outputs[i], verdicts[i]);
  return std::ranges::all_of(verdicts, &OutputVerdict::agrees);
}

}  // namespace

ExitStatus verify_command(const Options& options) {
  options.device().check_can_start(options.target);
  FedModel model = import_with_feeds(options, WithoutFeed::UseRandomData);
  std::vector<std::optional<Tensor>> expected;
  if (!options.expect.empty()) expected = read_expected(options.expect, model.graph.outputs);
  const Compilation compilation = compile(model.graph, options.target, options.compile_settings());
  ModelRunner runner(compilation, options.device(), options.weights);
  runner.open(options.threads);
  if (options.feeds.empty()) make_up_integers(model.graph, runner, model.inputs);
  runner.set_inputs(model.inputs);
  runner.run();
  const std::vector<Tensor> outputs = runner.outputs();

  const bool agree =
      options.expect.empty()
          ? verify_against_evaluator(model, compilation, runner, outputs, options)
          : verify_outputs(model.graph.outputs, outputs, expected, options.tolerance);
  return agree ? ExitStatus::Done : ExitStatus::Differs;
}

}  // namespace nncc
