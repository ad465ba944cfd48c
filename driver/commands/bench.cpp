#include <algorithm>
#include <cmath>

#include "devices/model_runner.h"
#include "devices/throttling.h"
#include "driver/commands/commands.h"
#include "driver/compilation.h"
#include "driver/feeds.h"
#include "driver/report/report.h"
#include "driver/table.h"
#include "support/log.h"

namespace nncc {
namespace {

constexpr double kWarmUpSeconds = 0.2;
constexpr double kMeasuredSeconds = 1;

/// The value that `share` of the times do not exceed.
double percentile(std::vector<double> times, double share) {
  std::ranges::sort(times);
  return times[static_cast<size_t>(std::ceil(share * static_cast<double>(times.size()))) - 1];
}

int64_t runs_within(double seconds, double each, int64_t least, int64_t most) {
  return std::clamp(static_cast<int64_t>(seconds / std::max(each, 1e-7)), least, most);
}

std::string milliseconds(double seconds) {
  return fmt::format("{:.{}f}", seconds * 1e3, seconds < 1e-5 ? 5 : 3);
}

std::vector<double> median_kernel_times(ModelRunner& runner, size_t kernels, int64_t runs) {
  std::vector<std::vector<double>> samples(kernels);
  for (int64_t run = 0; run < runs; ++run) {
    const std::vector<double> times = runner.time_kernels();
    for (size_t i = 0; i < kernels; ++i) samples[i].push_back(times[i]);
  }
  std::vector<double> medians;
  for (const std::vector<double>& times : samples) medians.push_back(percentile(times, 0.5));
  return medians;
}

void print_profile(const ScheduledProgram& scheduled, const std::vector<double>& medians,
                   bool has_typical_sizes) {
  const std::vector<Kernel>& kernels = scheduled.program.kernels;
  const double total = std::accumulate(medians.begin(), medians.end(), 0.0);

  Rows rows = {{"#", "ms", "%", "GFLOP/s", "kernel", "template", "nodes"}};
  for (int64_t i = 0; i < std::ssize(kernels); ++i) {
    const double operations = count_operations(kernels[i].workload);
    // Operations are counted at the typical sizes.
    const bool has_rate =
        medians[i] > 0 && (has_typical_sizes || symbols_of(kernels[i].workload).empty());
    rows.push_back({std::to_string(i), fmt::format("{:.3f}", medians[i] * 1e3),
                    fmt::format("{:.1f}", 100 * medians[i] / total),
                    has_rate ? fmt::format("{:.1f}", operations / medians[i] / 1e9) : "-",
                    summarize(kernels[i].workload), scheduled.plan_of(i).template_name,
                    format_sources(kernels[i].sources)});
  }
  print_table(rows, ">>>><<<");
}

}  // namespace

ExitStatus bench_command(const Options& options) {
  options.device().check_can_start(options.target);
  FedModel model = import_with_feeds(options, WithoutFeed::UseRandomData);
  const Compilation compilation =
      compile(std::move(model.graph), options.target, options.compile_settings());
  ModelRunner runner(compilation, options.device(), options.weights);
  const int64_t threads = runner.open(options.threads);
  if (options.device().is_emulated())
    logging::warn("warning: times under qemu say nothing about a real CPU");
  runner.set_inputs(model.inputs);
  runner.run();
  // That run has moved the state on.
  runner.set_inputs(model.inputs);

  constexpr int64_t kMostRuns = 100000;
  const double first = runner.time_runs(1)[0];
  const double warm = runner.time_runs(runs_within(kWarmUpSeconds, first, 1, kMostRuns)).back();
  const int64_t least = options.device().is_emulated() ? 1 : 10;
  ThrottleWatch watch;
  watch.note(runner.measure_pace());
  const std::vector<double> times =
      runner.time_runs(runs_within(kMeasuredSeconds, warm, least, kMostRuns));
  watch.note(runner.measure_pace());
  if (watch.is_throttled() && !options.device().is_emulated()) {
    logging::warn("warning: {} throttles: its clock fell to {:.0f}% during the measurement",
                  options.device().name(), watch.percent());
  }
  if (options.profile || !options.report.empty()) {
    const ScheduledProgram& scheduled = compilation.scheduled;
    const std::vector<double> medians = median_kernel_times(
        runner, scheduled.kernels.size(), runs_within(kMeasuredSeconds, warm, least, 1000));
    if (options.profile) print_profile(scheduled, medians, options.feeds.empty());
    if (!options.report.empty()) {
      write_report(options.report, {{.title = options.title(),
                                     .scheduled = scheduled,
                                     .times = {medians, threads, watch.hertz()},
                                     .quantization = compilation.quantization}});
    }
  }
  fmt::print("median {} ms, p99 {} ms, fastest {} ms ({} runs, {}, {})\n",
             milliseconds(percentile(times, 0.5)), milliseconds(percentile(times, 0.99)),
             milliseconds(std::ranges::min(times)), times.size(), format_threads(threads),
             options.target.cpu);
  return ExitStatus::Done;
}

}  // namespace nncc
