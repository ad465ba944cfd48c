#pragma once

#include <chrono>
#include <functional>

#include "tuner/history.h"
#include "tuner/judge.h"

namespace nncc {

struct TuningJob {
  Setting setting;
  Path log;
  /// Tuning ends at whichever comes first.
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
  int64_t most_trials = INT64_MAX;
  /// The routines to search for; all, if there are none. The others keep what the history has.
  Ints routines;
  std::function<void(int64_t trials)> progress;
  /// Sees each record once it is in the log.
  std::function<void(const Record&)> observe;
};

struct TuningResult {
  /// Candidates tried, and how many of them did not build, run or give the right result.
  int64_t trials = 0;
  int64_t failures = 0;
  int64_t withdrawn = 0;
  /// The search ran out of candidates before it ran out of time or trials.
  bool is_exhausted = false;
  /// By routine: the plan that `build` will take, and its time against the untuned model's.
  std::vector<Plan> plans;
  std::vector<Timing> timings;
};

/// Goes on from `history`, and adds each trial to it and to the log as soon as it is finished.
TuningResult tune(Judge& judge, History& history, const TuningJob& job);

}  // namespace nncc
