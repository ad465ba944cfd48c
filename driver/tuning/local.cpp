#include "driver/tuning/local.h"

#include <algorithm>
#include <cmath>

#include "driver/progress.h"
#include "driver/tuning/portfolio.h"
#include "driver/tuning_logs.h"
#include "support/log.h"
#include "tuner/contest.h"
#include "tuner/estimator.h"
#include "tuner/tuner.h"

namespace nncc {
namespace {

using Clock = TuningRun::Clock;

/// Most boards and phones have four cores of a kind.
constexpr int64_t kDefaultEstimatedThreads = 4;

bool chooses_to_estimate(const Options& options) {
  const bool is_here = options.devices.size() == 1 && options.device().address() == DeviceAddress();
  if (options.estimates && !is_here)
    throw UsageError("--estimate runs nothing, so it takes no --device");
  if (options.estimates || !is_here || options.device().can_run(options.target))
    return options.estimates;
  logging::info(
      "note: this machine cannot run code for {}, so times are estimated. To measure them, add "
      "--device ssh://HOST or --device adb://",
      options.target.cpu);
  return true;
}

Setting choose_setting(const Options& options) {
  if (options.platforms[0].size() > 1)
    throw UsageError("tune takes one CPU at a time",
                     "tune each into the same log, then build for all");
  Setting setting = setting_for(options.target, options.log_settings(), {});
  setting.is_estimate = chooses_to_estimate(options);
  if (setting.is_estimate) {
    if (!options.target.architecture_facts().has_timing_models)
      throw UserError("times on 32-bit Arm cannot be estimated",
                      "--device ssh://HOST or --device adb://");
    // LLVM rates real kernels 2 to 4 times slower than a Cortex-A53 runs them, and lends that model
    // to these others.
    if (std::set<std::string>{"cortex-a34", "cortex-a35", "cortex-a53"}.contains(
            options.target.cpu))
      throw UserError(fmt::format("times on {} cannot be estimated well enough to choose schedules",
                                  options.target.cpu),
                      "--device ssh://HOST or --device adb://, or build without tuning");
    if (options.threads == 0) setting.threads = kDefaultEstimatedThreads;
    return setting;
  }
  check_devices(options, setting.threads);
  if (!suits_device(options)) {
    logging::warn("warning: times for -mcpu={} are measured on {}; --estimate may suit it better",
                  options.target.cpu, options.device().facts().cpu);
  }
  return setting;
}

std::unique_ptr<Judge> make_judge(const ModelToTune& model, const Setting& setting) {
  const Options& options = model.options;
  if (setting.is_estimate)
    return std::make_unique<Estimator>(model.untuned, setting.threads, options.jobs);
  Progress progress("compiling kernels");
  return std::make_unique<Contest>(model.untuned, model.fed.inputs, setting.threads,
                                   options.devices,
                                   CompileOptions{options.cache, options.jobs, std::ref(progress)});
}

double share_of(const ModelToTune& model) {
  double total = 0;
  for (const auto& [routine, share] : model.shares) total += share;
  return total;
}

/// `part` is how much of the remaining budget is this model's.
TuningJob describe_job(const ModelToTune& model, const Setting& setting, double part,
                       TuningRun& run) {
  TuningJob job{.setting = setting, .log = run.log};
  if (run.most_trials)
    job.most_trials = std::llround(part * static_cast<double>(*run.most_trials - run.trials));
  if (run.most_seconds) {
    const std::chrono::duration<double> time(part * (*run.most_seconds - run.elapsed()));
    job.deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(time);
  }
  for (const auto& [routine, share] : model.shares) job.routines.push_back(routine);
  if (job.routines.empty()) job.most_trials = 0;
  const Ints& given = model.options.share;
  for (const int64_t routine : given)
    require(model.shares.contains(routine), "the model has no routine {}", routine);
  if (!given.empty()) job.routines = given;
  job.observe = [&run, streams = !given.empty()](const Record& record) {
    run.note(record);
    if (!streams) return;
    fmt::print("{}\n", to_json_line(record));
    require(std::fflush(stdout) == 0, "the cluster's worker has gone");
  };
  return job;
}

TuningResult tune_with_progress(Judge& judge, History& history, TuningJob job) {
  Progress progress("tuning");
  job.progress = [&](int64_t trials) {
    const auto left =
        std::chrono::duration_cast<std::chrono::seconds>(job.deadline - Clock::now()).count();
    progress.show(job.deadline == Clock::time_point::max()
                      ? fmt::format("{} of {} trials", trials, job.most_trials)
                      : fmt::format("{} trials, {} s left", trials, left));
  };
  return tune(judge, history, job);
}

}  // namespace

void check_devices(const Options& options, int64_t threads) {
  const Device& first = options.device();
  for (const std::shared_ptr<Device>& device : options.devices) {
    if (device->is_emulated())
      throw UsageError("times under qemu say nothing about a real CPU, so they are never recorded");
    if (!device->can_run(options.target)) {
      throw UserError(fmt::format("{} cannot run code for {}", device->name(), options.target.cpu),
                      "leave out -mcpu");
    }
    require(device->facts().cpu == first.facts().cpu,
            "devices that share the work must be alike, but {} has {} and {} has {}", first.name(),
            first.facts().cpu, device->name(), device->facts().cpu);
    if (threads > device->facts().cpus) {
      logging::warn("warning: {} has {} CPUs, so its times for {} threads mean little",
                    device->name(), device->facts().cpus, threads);
    }
  }
}

bool suits_device(const Options& options) {
  const std::string& cpu = options.target.cpu;
  return cpu == "generic" || cpu.starts_with("x86-64") || cpu == options.device().facts().cpu;
}

void tune_locally(const Options& options, TuningRun& run) {
  const Setting setting = choose_setting(options);
  const std::vector<ModelToTune> models = import_portfolio(options);
  History history = run.earlier;
  double share_left = 1;
  for (const ModelToTune& model : models) {
    const double share = share_of(model);
    const TuningJob job =
        describe_job(model, setting, share < share_left ? share / share_left : 1, run);
    share_left -= share;
    const std::unique_ptr<Judge> judge = make_judge(model, setting);
    const TuningResult result = tune_with_progress(*judge, history, job);
    if (result.trials < std::ssize(model.shares)) {
      logging::info("note: {}; every kernel's default is in the log",
                    result.is_exhausted ? "there is nothing more to tune"
                                        : "there were fewer trials than kernels");
    }
    run.trials += result.trials;
    run.failures += result.failures;
    run.withdrawn += result.withdrawn;
    size_t routine = 0;
    ScheduledProgram tuned =
        schedule_program(model.untuned.program, options.target,
                         [&](const Workload&) { return result.plans.at(routine++); });
    run.models.push_back(
        {model.options.title(), setting, std::move(tuned), result.timings, judge->hertz()});
  }
}

}  // namespace nncc
