#include <spdlog/spdlog.h>

#include <algorithm>

#include "compiler/support/text.h"
#include "driver/commands/commands.h"
#include "driver/compilation.h"
#include "driver/data/feeds.h"
#include "driver/progress.h"
#include "driver/table.h"
#include "driver/tuning_logs.h"
#include "tuner/tuner.h"

namespace nncc {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::seconds kDefaultTime(60);

void check_device(const Options& options) {
  if (options.ignores_logs)
    throw UsageError("tune needs a log to append to, so --no-tuning-log makes no sense");
  if (options.device == Device::Qemu)
    throw UsageError("times under qemu say nothing about a real CPU, so they are never recorded");
  require(options.target.is_host_architecture(),
          "this machine cannot run code for {}, so it cannot tune for it",
          options.target.architecture_name());
}

TuningJob describe_job(const Options& options) {
  TuningJob job{.setting = setting_for(options, {}),
                .goal = options.goal,
                .log = options.tuning_logs.empty() ? kDefaultLog : options.tuning_logs[0],
                .device_name = "local " + resolve_target({.cpu = "native"}).cpu,
                .most_trials = options.tuning_trials.value_or(INT64_MAX)};
  if (options.tuning_time || !options.tuning_trials) {
    job.deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(
                                      options.tuning_time.value_or(kDefaultTime));
  }
  return job;
}

/// The command as typed, without what only `tune` takes.
std::string build_command_line(const Options& options, const TuningJob& job) {
  std::string line = "nncc build";
  for (size_t i = 1; i < options.arguments.size(); ++i) {
    const std::string& argument = options.arguments[i];
    const std::string flag = argument.substr(0, argument.find('='));
    if (flag != "--time" && flag != "--trials" && flag != "--feed") {
      line += " " + shell_word(argument);
    } else if (flag == argument) {
      ++i;
    }
  }
  if (options.threads == 0) line += fmt::format(" --threads {}", job.setting.threads);
  return options.tuning_logs.empty() ? fmt::format("{} --tuning-log {}", line, kDefaultLog) : line;
}

void print_result(const ScheduledProgram& untuned, const TuningResult& result) {
  const auto row = [](const Timing& timing, std::string what, std::string schedule) {
    return std::vector{fmt::format("{:.3f}", timing.holder * 1e3),
                       fmt::format("{:.3f}", timing.challenger * 1e3),
                       fmt::format("{:.2f}", timing.holder / timing.challenger), std::move(what),
                       std::move(schedule)};
  };
  Rows rows = {{"before ms", "after ms", "speedup", "kernel", "schedule"}};

  for (size_t i = 0; i < result.plans.size(); ++i) {
    const auto copies = std::ranges::count(untuned.kernels, i, &ScheduledKernel::routine);
    const std::string schedule = describe_schedule(result.plans[i]);
    rows.push_back(
        row(result.timings[i],
            summarize(untuned.routines[i].workload) +
                (copies > 1 ? fmt::format(" ({} times)", copies) : ""),
            schedule == describe_schedule(untuned.routines[i].plan) ? "default" : schedule));
  }
  if (!result.plans.empty()) rows.push_back(row(total_of(result.timings), "total", ""));
  print_table(rows, ">>><<");
  fmt::print("{} trials, {} failed; {} withdrawn after timing the whole model\n", result.trials,
             result.failures, result.withdrawn);
}

}  // namespace

ExitStatus tune_command(const Options& options) {
  check_device(options);
  TuningJob job = describe_job(options);
  std::vector<Path> logs = logs_to_read(options);
  std::error_code ignored;
  if (!std::filesystem::exists(job.log, ignored)) std::erase(logs, job.log);
  History history = History::read(logs);

  Options untuned = options;
  untuned.tuning_logs.clear();
  untuned.ignores_logs = true;
  untuned.requires_tuning = false;
  FedModel model = import_with_feeds(options, WithoutFeed::UseRandomData);
  // Each build of the model takes most of its kernels from the cache, so there has to be one.
  const TemporaryDirectory own_cache;
  Contest contest(
      plan_compilation(std::move(model.graph), untuned).scheduled, std::move(model.inputs),
      job.setting.threads,
      {options.cache_folder.empty() ? own_cache.path() : options.cache_folder, options.jobs});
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
    result = tune(contest, history, job);
  }
  if (result.trials < std::ssize(result.plans)) {
    spdlog::info("note: {}; every kernel's default was measured",
                 result.is_exhausted ? "there is nothing more to tune"
                                     : "there were fewer trials than kernels");
  }
  print_result(contest.untuned().scheduled, result);
  fmt::print("{}\n", build_command_line(options, job));
  return ExitStatus::Done;
}

}  // namespace nncc
