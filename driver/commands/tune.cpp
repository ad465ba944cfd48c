#include <spdlog/spdlog.h>

#include <algorithm>
#include <numeric>

#include "compiler/support/text.h"
#include "driver/commands/commands.h"
#include "driver/compilation.h"
#include "driver/data/feeds.h"
#include "driver/progress.h"
#include "driver/table.h"
#include "driver/tuning_logs.h"
#include "tuner/contest.h"
#include "tuner/estimator.h"
#include "tuner/tuner.h"

namespace nncc {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::seconds kDefaultTime(60);

/// Most boards and phones have four cores of a kind.
constexpr int64_t kDefaultEstimatedThreads = 4;

/// A CPU that exists, as opposed to a level of instructions that many have.
bool is_particular(const std::string& cpu) {
  return cpu != "generic" && !cpu.starts_with("x86-64");
}

bool chooses_to_estimate(const Options& options) {
  const bool is_here = options.devices.size() == 1 && options.device().address() == DeviceAddress();
  if (options.estimates && !is_here)
    throw UsageError("--estimate runs nothing, so it takes no --device");
  if (options.estimates || !is_here || options.device().can_run(options.target))
    return options.estimates;
  spdlog::info(
      "note: this machine cannot run code for {}, so times are estimated. To measure them, add "
      "--device ssh://HOST or --device adb://",
      options.target.cpu);
  return true;
}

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
      spdlog::warn("warning: {} has {} CPUs, so its times for {} threads mean little",
                   device->name(), device->facts().cpus, threads);
    }
  }
  if (is_particular(options.target.cpu) && options.target.cpu != first.facts().cpu) {
    spdlog::warn("warning: times for -mcpu={} are measured on {}; --estimate may suit it better",
                 options.target.cpu, first.facts().cpu);
  }
}

TuningJob describe_job(const Options& options) {
  if (options.ignores_logs)
    throw UsageError("tune needs a log to append to, so --no-tuning-log makes no sense");
  if (options.platforms[0].size() > 1)
    throw UsageError("tune takes one CPU at a time",
                     "tune each into the same log, then build for all");
  TuningJob job{.setting = setting_for(options.target, options, {}),
                .goal = options.goal,
                .log = options.tuning_logs.empty() ? kDefaultLog : options.tuning_logs[0],
                .most_trials = options.tuning_trials.value_or(INT64_MAX)};
  job.setting.is_estimate = chooses_to_estimate(options);
  if (!job.setting.is_estimate) {
    check_devices(options, job.setting.threads);
  } else if (options.threads == 0) {
    job.setting.threads = kDefaultEstimatedThreads;
  }
  if (options.tuning_time || !options.tuning_trials) {
    job.deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(
                                      options.tuning_time.value_or(kDefaultTime));
  }
  return job;
}

std::unique_ptr<Judge> make_judge(const Options& options, const Setting& setting) {
  FedModel model = import_with_feeds(options, WithoutFeed::UseRandomData);
  ScheduledProgram untuned = plan_untuned(std::move(model.graph), options);
  if (setting.is_estimate && options.target.architecture == Architecture::Armv7)
    throw UserError("times on 32-bit Arm cannot be estimated",
                    "--device ssh://HOST or --device adb://");
  if (setting.is_estimate)
    return std::make_unique<Estimator>(std::move(untuned), setting.threads, options.jobs);
  Progress progress("compiling kernels");
  return std::make_unique<Contest>(
      std::move(untuned), std::move(model.inputs), setting.threads, options.devices,
      CompileOptions{options.cache_folder, options.jobs, std::ref(progress)});
}

/// The command as typed, without what only `tune` takes and with what a device has decided.
std::string build_command_line(const Options& options, const TuningJob& job) {
  const std::set<std::string> dropped = {"--time", "--trials", "--feed", "--device"};
  std::string line = "nncc build";
  for (size_t i = 1; i < options.arguments.size(); ++i) {
    const std::string& argument = options.arguments[i];
    const std::string flag = argument.substr(0, argument.find('='));
    const bool is_replaced = !options.devices_flags.empty() && flag.ends_with("-mcpu");
    if (!dropped.contains(flag) && !is_replaced) {
      if (flag != "--estimate") line += " " + shell_word(argument);
    } else if (flag == argument) {
      ++i;
    }
  }
  if (!options.devices_flags.empty()) line += ' ' + options.devices_flags;
  if (options.threads == 0) line += fmt::format(" --threads {}", job.setting.threads);
  return options.tuning_logs.empty() ? fmt::format("{} --tuning-log {}", line, kDefaultLog) : line;
}

void print_result(const ScheduledProgram& untuned, const TuningResult& result, bool is_estimate) {
  const auto row = [](const Timing& timing, std::string what, std::string schedule) {
    return std::vector{
        fmt::format("{:.3f}", timing.holder * 1e3), fmt::format("{:.3f}", timing.challenger * 1e3),
        fmt::format("{:.2f}", timing.speedup()), std::move(what), std::move(schedule)};
  };
  Rows rows = {{"before ms", "after ms", "speedup", "kernel", "schedule"}};

  for (size_t i = 0; i < result.plans.size(); ++i) {
    const auto copies = untuned.kernel_count(i);
    const std::string schedule = describe_schedule(result.plans[i]);
    rows.push_back(
        row(result.timings[i],
            summarize(untuned.routines[i].workload) +
                (copies > 1 ? fmt::format(" ({} times)", copies) : ""),
            schedule == describe_schedule(untuned.routines[i].plan) ? "default" : schedule));
  }
  if (!result.plans.empty())
    rows.push_back(row(std::reduce(result.timings.begin(), result.timings.end()), "total", ""));
  print_table(rows, ">>><<");
  fmt::print("{} trials, {} failed; {}\n", result.trials, result.failures,
             is_estimate
                 ? "all times are estimates, for a clock of 2 GHz"
                 : fmt::format("{} withdrawn after timing the whole model", result.withdrawn));
}

}  // namespace

ExitStatus tune_command(const Options& options) {
  TuningJob job = describe_job(options);
  std::vector<Path> logs = logs_to_read(options);
  std::error_code ignored;
  if (!std::filesystem::exists(job.log, ignored)) std::erase(logs, job.log);
  History history = History::read(logs);

  const std::unique_ptr<Judge> judge = make_judge(options, job.setting);
  TuningResult result;
  {
    Progress progress("tuning");
    job.progress = [&](int64_t trials) {
      const auto left =
          std::chrono::duration_cast<std::chrono::seconds>(job.deadline - Clock::now()).count();
      progress.show(job.deadline == Clock::time_point::max()
                        ? fmt::format("{} of {} trials", trials, job.most_trials)
                        : fmt::format("{} trials, {} s left", trials, left));
    };
    result = tune(*judge, history, job);
  }
  if (result.trials < std::ssize(result.plans)) {
    spdlog::info("note: {}; every kernel's default is in the log",
                 result.is_exhausted ? "there is nothing more to tune"
                                     : "there were fewer trials than kernels");
  }
  print_result(judge->untuned(), result, job.setting.is_estimate);
  fmt::print("{}\n", build_command_line(options, job));
  return ExitStatus::Done;
}

}  // namespace nncc
