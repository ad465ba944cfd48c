#include "tuner/station.h"

#include <algorithm>
#include <numeric>
#include <thread>

#include "compiler/types/compare.h"
#include "support/log.h"

namespace nncc {
namespace {

constexpr int64_t kLeastTurns = 5;
constexpr int64_t kMostTurns = 400;
/// A longer run finds nothing in the caches that the run before it has left there.
constexpr double kLongestRunToWarmUp = 0.01;
/// A plan may be this many times slower than the whole untuned model before it counts as hung.
constexpr double kMostSlowdown = 50;
constexpr std::chrono::seconds kTimeToCool(1);

std::vector<double> sum_by_routine(const ScheduledProgram& scheduled,
                                   const std::vector<double>& by_kernel) {
  // No time is zero, so that all ratios exist.
  std::vector<double> sums(scheduled.routines.size(), 1e-9);
  for (size_t i = 0; i < by_kernel.size(); ++i) sums[scheduled.kernels[i].routine] += by_kernel[i];
  return sums;
}

/// Disturbances only ever add time, so this is the mean of the faster half.
double undisturbed(std::vector<double> samples) {
  std::ranges::sort(samples);
  samples.resize((samples.size() + 1) / 2);
  return std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(samples.size());
}

/// The indices of `entrants`, in groups that have no routine twice.
std::vector<Ints> deal_into_lineups(std::span<const Entrant> entrants) {
  std::vector<Ints> groups;
  std::map<int64_t, size_t> dealt;
  for (int64_t i = 0; i < std::ssize(entrants); ++i) {
    const size_t group = dealt[entrants[i].routine]++;
    if (group == groups.size()) groups.emplace_back();
    groups[group].push_back(i);
  }
  // Routines are numbered in the order in which they first run.
  for (Ints& group : groups)
    std::ranges::sort(group, {}, [&](int64_t i) { return entrants[i].routine; });
  return groups;
}

}  // namespace

void Station::start() {
  if (runner_) return;
  runner_ = std::make_unique<TrialRunner>(
      device_->start(course_.runner_program, course_.untuned.target), course_.untuned.program,
      course_.inputs, course_.trace, course_.threads);
  const Lineup& untuned = untuned_.emplace(load(course_.defaults));
  expected_ = runner_->results_of(untuned, iota(0, std::ssize(course_.defaults)));
  const std::vector<double> times = runner_->time(std::array{&untuned}, true)[0];
  run_seconds_ = std::accumulate(times.begin(), times.end(), 1e-6);
  runner_->set_time_limit(kMostSlowdown * run_seconds_);
  throttle_.note(runner_->measure_pace());
}

void Station::stop() {
  last_raced_.clear();
  untuned_.reset();
  runner_.reset();
}

Station::Lineup Station::load(std::span<const Entrant> by_routine) {
  std::vector<RoutineCode> code;
  ScheduledProgram scheduled =
      schedule_program(course_.untuned.program, course_.untuned.target, [&](const Workload&) {
        const Entrant& entrant = by_routine[code.size()];
        code.push_back(entrant.code);
        return entrant.plan;
      });
  return runner_->load(std::move(scheduled), code);
}

Station::Lineup Station::load_checked(std::span<const Entrant> holders,
                                      std::span<const Entrant> all, Ints& entrants,
                                      std::vector<Verdict>& verdicts) {
  std::vector<Entrant> by_routine(holders.begin(), holders.end());
  Ints routines;
  for (const int64_t i : entrants) by_routine[routines.emplace_back(all[i].routine)] = all[i];
  Lineup lineup = load(by_routine);
  const std::vector<Tensor> results = runner_->results_of(lineup, routines);
  for (int64_t i = 0; i < std::ssize(entrants); ++i) {
    const int64_t routine = routines[i];
    // Rounding from all earlier layers has built up in a kernel's input, so this is a wide bound.
    const Tolerance tolerance{
        .relative = 1e-2,
        .steps = rounds_inexact_floats(course_.untuned.routines[routine].workload) ? 1.0 : 0.0};
    if (compare(results[i], expected_[routine], tolerance).difference.empty()) continue;
    // Where floats are quantized on the way, even that is too narrow. Alone, it has the untuned
    // inputs.
    std::vector<Entrant> alone = course_.defaults;
    alone[routine] = by_routine[routine];
    const std::string difference =
        compare(runner_->results_of(load(alone), {routine})[0], expected_[routine], tolerance)
            .difference;
    if (difference.empty()) continue;
    verdicts[entrants[i]] = {status::kWrongResult, {}, difference, description()};
    // Those after it were given wrong inputs.
    entrants.erase(entrants.begin() + i);
    return load_checked(holders, all, entrants, verdicts);
  }
  return lineup;
}

std::vector<std::vector<Timing>> Station::race(std::span<const Lineup> lineups, double seconds) {
  const int64_t count = std::ssize(lineups);
  const bool warms_up = run_seconds_ < kLongestRunToWarmUp;
  const double turn_seconds = run_seconds_ * static_cast<double>(warms_up ? 2 * count : count);
  const int64_t turns =
      std::clamp(static_cast<int64_t>(seconds / turn_seconds), kLeastTurns, kMostTurns);

  std::vector<const Lineup*> order;
  for (int64_t i = 0; i < turns * count; ++i) order.push_back(&lineups[i % count]);
  const std::vector<std::vector<double>> runs = runner_->time(order, warms_up);
  // By lineup, by turn and by routine.
  std::vector<std::vector<std::vector<double>>> times(count);
  for (size_t i = 0; i < order.size(); ++i)
    times[i % count].push_back(sum_by_routine(course_.untuned, runs[i]));

  std::vector<std::vector<Timing>> timings(count - 1);
  for (size_t routine = 0; routine < course_.defaults.size(); ++routine) {
    const auto time_of = [&](int64_t lineup) {
      std::vector<double> samples;
      for (const std::vector<double>& turn : times[lineup]) samples.push_back(turn[routine]);
      return undisturbed(std::move(samples));
    };
    for (int64_t challenger = 1; challenger < count; ++challenger)
      timings[challenger - 1].push_back({time_of(0), time_of(challenger)});
  }
  return timings;
}

std::vector<std::vector<Timing>> Station::race_while_cool(std::span<const Lineup> lineups,
                                                          double seconds) {
  std::vector<std::vector<Timing>> timings = race(lineups, seconds);
  throttle_.note(runner_->measure_pace());
  if (!throttle_.is_throttled()) return timings;
  if (!std::exchange(has_warned_of_throttling_, true)) {
    logging::warn(
        "warning: {} throttles: its clock fell to {:.0f}%. Each race that this happens to is run "
        "again after a pause; better cooling would make tuning faster",
        name(), throttle_.percent());
  }
  // Only once: on a device that stays slow, both sides are slowed alike.
  std::this_thread::sleep_for(kTimeToCool);
  return race(lineups, seconds);
}

std::vector<Verdict> Station::judge(std::span<const Entrant> holders,
                                    std::span<const Entrant> entrants, double seconds) try {
  std::vector<Verdict> verdicts(entrants.size());
  std::vector<Ints> groups = deal_into_lineups(entrants);
  std::vector<Lineup> lineups;
  lineups.push_back(load(holders));
  for (Ints& group : groups) lineups.push_back(load_checked(holders, entrants, group, verdicts));
  last_raced_ = std::move(lineups);
  const std::vector<std::vector<Timing>> timings = race_while_cool(last_raced_, seconds);
  for (size_t group = 0; group < groups.size(); ++group) {
    for (const int64_t i : groups[group])
      verdicts[i] = {status::kOk, timings[group][entrants[i].routine], "", description()};
  }
  return verdicts;
} catch (const RunnerFailure&) {
  stop();
  throw;
}

std::vector<Timing> Station::race_untuned(std::span<const Entrant> entrants, double seconds) {
  return race_while_cool(std::array{untuned_.value(), load(entrants)}, seconds)[0];
}

}  // namespace nncc
