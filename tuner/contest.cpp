#include "tuner/contest.h"

#include <future>

#include "support/log.h"
#include "support/workers.h"

namespace nncc {
namespace {

/// More would share the cost of a race better, but the search would learn less often.
constexpr int64_t kTrialsPerStation = 12;
/// But a slow model's race takes far longer than compiling those. It gets a trial for so much of
/// its run time, up to a limit.
constexpr double kRunSecondsPerTrial = 0.003;
constexpr int64_t kMostTrialsPerStation = 128;
constexpr int64_t kMostTrialsOfARoutine = 4;
/// Each further trial of one routine adds a run of the whole model to every turn of a race.
constexpr double kLongestTurnSeconds = 0.06;

/// After a crash or a hang among several entrants, this finds out whose it was.
Verdict judge_alone(Station& station, std::span<const Entrant> holders, const Entrant& entrant,
                    double seconds) {
  station.start();
  try {
    return station.judge(holders, {&entrant, 1}, seconds)[0];
  } catch (const RunnerFailure& failure) {
    return {failure.is_timeout() ? status::kTimeout : status::kCrash,
            {},
            failure.what(),
            station.description()};
  }
}

/// Only a program with open sizes, loops or conditions has to run for this.
std::vector<KernelCall> trace_of(const Course& course, Device& device,
                                 const CompileOptions& compile) {
  const ScheduledProgram& untuned = course.untuned;
  std::vector<KernelCall> trace;
  if (untuned.program.is_fixed()) {
    for (const int64_t kernel : iota(0, std::ssize(untuned.kernels))) trace.push_back({kernel});
    return trace;
  }
  ModelRunner runner(
      {untuned, compile_routines(untuned.routines, untuned.target, compile), compile.cache}, device,
      WeightsHome::External);
  runner.open(course.threads);
  runner.set_inputs(course.inputs);
  runner.begin_run();
  constexpr size_t kMostCalls = 100'000;
  for (std::optional<KernelCall> call; trace.size() < kMostCalls && (call = runner.advance());)
    trace.push_back(*call);
  return trace;
}

}  // namespace

Contest::Contest(ScheduledProgram untuned, std::vector<Tensor> inputs, int64_t threads,
                 std::span<const std::shared_ptr<Device>> devices, CompileOptions compile)
    : compile_(std::move(compile)), course_{std::move(untuned), {}, std::move(inputs), threads} {
  course_.runner_program =
      link_trial_runner(course_.untuned.target, compile_.cache, folder_.path());
  course_.defaults = build(trials_of(course_.untuned.plans()));
  course_.trace = trace_of(course_, *devices.front(), compile_);
  // Nearly all candidates lose, and would only fill the cache.
  compile_ = {.jobs = compile_.jobs};
  for (const std::shared_ptr<Device>& device : devices)
    stations_.emplace_back(course_, device).start();
}

std::vector<Entrant> Contest::build(std::span<const Trial> trials) {
  Ints missing;
  std::vector<Routine> routines;
  for (int64_t i = 0; i < std::ssize(trials); ++i) {
    if (code_.contains(trials[i].key())) continue;
    missing.push_back(i);
    routines.push_back({course_.untuned.routines[trials[i].routine].workload, trials[i].plan});
  }
  std::vector<std::string> objects;
  try {
    objects = compile_routines(routines, course_.untuned.target, compile_);
  } catch (const JobError& error) {
    throw JobError(missing[error.job()], error.what(), error.was_killed());
  }
  const std::vector<RoutineCode> code = link_routines(routines, objects, course_.untuned.target);
  for (size_t i = 0; i < missing.size(); ++i) code_[trials[missing[i]].key()] = code[i];
  std::vector<Entrant> entrants;
  for (const Trial& trial : trials) entrants.push_back({trial, code_.at(trial.key())});
  return entrants;
}

std::pair<std::vector<Entrant>, Ints> Contest::build_some(std::span<const Trial> trials,
                                                          Verdicts& verdicts) {
  std::vector<Trial> left(trials.begin(), trials.end());
  for (Ints places = iota(0, std::ssize(trials));;) {
    try {
      return {build(left), places};
    } catch (const JobError& error) {
      verdicts[places[error.job()]] = {
          status::kBuildError, {}, error.what(), stations_.front().description()};
      left.erase(left.begin() + error.job());
      places.erase(places.begin() + error.job());
    }
  }
}

bool Contest::with_station(Station& station, const std::function<void()>& action) {
  try {
    station.start();
    action();
    return true;
  } catch (const UserError& error) {
    if (stations_.size() > 1) logging::warn("warning: {}; the other devices go on", error.what());
    stations_.remove_if([&](const Station& other) { return &other == &station; });
    last_loss_ = error;
    return false;
  }
}

Verdicts Contest::share_out(std::span<const Entrant> holders, std::span<const Entrant> entrants,
                            double seconds) {
  struct Share {
    Station* station = nullptr;
    Ints places;
    std::vector<Entrant> entrants;
    std::future<std::vector<Verdict>> verdicts;
  };
  std::vector<Share> shares;
  for (Station& station : stations_) shares.push_back({&station});
  std::erase_if(shares, [&](const Share& share) { return !with_station(*share.station, [] {}); });
  // Dealt by routine, so that each station has few trials of any one.
  Ints places = iota(0, std::ssize(entrants));
  std::ranges::stable_sort(places, {}, [&](int64_t i) { return entrants[i].routine; });
  for (size_t i = 0; i < places.size() && !shares.empty(); ++i) {
    shares[i % shares.size()].places.push_back(places[i]);
    shares[i % shares.size()].entrants.push_back(entrants[places[i]]);
  }
  std::erase_if(shares, [](const Share& share) { return share.places.empty(); });
  for (Share& share : shares) {
    share.verdicts = std::async(std::launch::async, &Station::judge, share.station, holders,
                                std::span(share.entrants), seconds);
  }
  for (const Share& share : shares) share.verdicts.wait();

  Verdicts verdicts(entrants.size());
  for (Share& share : shares) {
    with_station(*share.station, [&] {
      std::vector<Verdict> judged;
      try {
        judged = share.verdicts.get();
      } catch (const RunnerFailure&) {
        for (const Entrant& entrant : share.entrants)
          judged.push_back(judge_alone(*share.station, holders, entrant, seconds));
      }
      for (size_t i = 0; i < judged.size(); ++i) verdicts[share.places[i]] = judged[i];
    });
  }
  return verdicts;
}

std::vector<Verdict> Contest::time_untuned() {
  std::vector<Verdict> verdicts;
  for (const Timing& timing : compare_with_untuned(course_.untuned.plans(), 0)) {
    verdicts.push_back(
        {status::kOk, {timing.holder, timing.holder}, "", stations_.front().description()});
  }
  return verdicts;
}

Judge::Capacity Contest::capacity() const {
  if (stations_.empty()) throw UserError(last_loss_.value());
  const double run_seconds = stations_.front().run_seconds();
  const auto fitting = static_cast<int64_t>(kLongestTurnSeconds / run_seconds);
  const int64_t trials = std::clamp(static_cast<int64_t>(run_seconds / kRunSecondsPerTrial),
                                    kTrialsPerStation, kMostTrialsPerStation);
  return {trials * std::ssize(stations_),
          std::clamp<int64_t>(fitting, 1, kMostTrialsOfARoutine) * std::ssize(stations_)};
}

Verdicts Contest::compare(std::span<const Plan> holders, std::span<const Trial> trials,
                          double seconds) {
  if (stations_.empty()) throw UserError(last_loss_.value());
  Verdicts verdicts(trials.size());
  const std::vector<Entrant> holding = build(trials_of(holders));
  const auto [entrants, places] = build_some(trials, verdicts);
  code_.clear();
  for (const auto* kept : {&std::as_const(course_.defaults), &holding, &entrants}) {
    for (const Entrant& entrant : *kept) code_[entrant.key()] = entrant.code;
  }
  const Verdicts raced = share_out(holding, entrants, seconds);
  for (size_t i = 0; i < places.size(); ++i) verdicts[places[i]] = raced[i];
  return verdicts;
}

std::vector<Timing> Contest::compare_with_untuned(std::span<const Plan> plans, double seconds) {
  const std::vector<Entrant> entrants = build(trials_of(plans));
  for (std::vector<Timing> timings; !stations_.empty();) {
    Station& station = stations_.front();
    if (with_station(station, [&] { timings = station.race_untuned(entrants, seconds); }))
      return timings;
  }
  throw UserError(last_loss_.value());
}

}  // namespace nncc
