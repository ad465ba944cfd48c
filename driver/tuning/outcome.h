#pragma once

#include <chrono>

#include "driver/options.h"
#include "tuner/history.h"
#include "tuner/judge.h"

namespace nncc {

/// One model after tuning, in one setting.
struct TunedModel {
  std::string title;
  Setting setting;
  ScheduledProgram tuned;
  /// By routine; the holder is the untuned plan.
  std::vector<Timing> timings;
  double hertz = 0;
};

/// A run of `tune`: what it starts from, and all that it finds.
struct TuningRun {
  using Clock = std::chrono::steady_clock;

  /// Reads the logs, and starts the clock.
  explicit TuningRun(const Options& options);

  double elapsed() const { return std::chrono::duration<double>(Clock::now() - start).count(); }
  void note(const Record& record) { records.emplace_back(elapsed(), record); }

  Clock::time_point start = Clock::now();
  /// From the start; empty if only the trials are limited.
  std::optional<double> most_seconds;
  std::optional<int64_t> most_trials;
  /// The one to append to.
  Path log;
  std::vector<Path> existing_logs;
  History earlier;

  /// Each with the seconds that had elapsed.
  std::vector<std::pair<double, Record>> records;
  std::vector<TunedModel> models;
  int64_t trials = 0;
  int64_t failures = 0;
  int64_t withdrawn = 0;
};

void print_tuning_tables(const TuningRun& run);
/// On one line.
std::string tuning_json(const TuningRun& run);
void write_tuning_report(const Path& path, const TuningRun& run);

}  // namespace nncc
