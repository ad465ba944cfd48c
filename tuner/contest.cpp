#include "tuner/contest.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "codegen/workers.h"
#include "compiler/ir/compare.h"
#include "tuner/record.h"

namespace nncc {
namespace {

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

std::vector<double> time_routines(Contestant& contestant) {
  // The first run of a turn wakes the threads, and takes the caches back from the other side.
  contestant.runner->time_runs(1);
  const std::vector<double> kernels = contestant.runner->time_kernels();
  // Its threads spin for a while after a run, and must not do so in the other side's turn.
  std::this_thread::sleep_for(std::chrono::microseconds(2 * runtime::kDefaultSpinMicroseconds));
  std::vector<double> routines(contestant.scheduled.routines.size(), 1e-9);
  for (size_t i = 0; i < kernels.size(); ++i)
    routines[contestant.scheduled.kernels[i].routine] += kernels[i];
  return routines;
}

}  // namespace

Timing total_of(std::span<const Timing> timings) {
  Timing total;
  for (const Timing& timing : timings) {
    total.holder += timing.holder;
    total.challenger += timing.challenger;
  }
  return total;
}

Contest::Contest(ScheduledProgram untuned, std::vector<Tensor> inputs, int64_t threads,
                 CompileOptions compile)
    : inputs_(std::move(inputs)),
      threads_(threads),
      compile_(std::move(compile)),
      untuned_(std::make_unique<Contestant>(Contestant{std::move(untuned)})) {
  start(*untuned_, compile_routines(untuned_->scheduled, compile_));
  compile_.progress = nullptr;
  Runner& runner = *untuned_->runner;
  runner.run();
  for (int64_t i = 0; i < std::ssize(untuned_->scheduled.kernels); ++i) {
    expected_.try_emplace(untuned_->scheduled.kernels[i].routine, runner.run_kernel(i));
  }
  time_limit_ = 5 + 20 * runner.time_runs(1)[0];
}

void Contest::start(Contestant& contestant, std::span<const std::string> objects) const {
  contestant.runner = std::make_unique<Runner>(contestant.scheduled, objects, Device::Local);
  reopen(contestant);
}

void Contest::reopen(Contestant& contestant) const {
  contestant.runner->open(threads_);
  contestant.runner->set_inputs(inputs_);
}

std::optional<Fault> Contest::check(Contestant& contestant) const {
  // Rounding from all earlier layers has built up in a kernel's input, so this is a wide bound.
  const Tolerance tolerance{.relative = 1e-2};
  std::vector<bool> is_checked(contestant.scheduled.routines.size());
  contestant.runner->set_time_limit(time_limit_);
  for (int64_t i = 0; i < std::ssize(contestant.scheduled.kernels); ++i) {
    const int64_t routine = contestant.scheduled.kernels[i].routine;
    try {
      const Tensor result = contestant.runner->run_kernel(i);
      const bool is_new = Schedule::of(contestant.scheduled.plan_of(i)) !=
                          Schedule::of(untuned_->scheduled.plan_of(i));
      if (!is_new || is_checked[routine]) continue;
      is_checked[routine] = true;
      const std::string difference = compare(result, expected_.at(routine), tolerance).difference;
      if (!difference.empty()) return Fault{routine, status::kWrongResult, difference};
    } catch (const RunnerTimeout& error) {
      return Fault{routine, status::kTimeout, error.what()};
    } catch (const InternalError& error) {
      return Fault{routine, status::kCrash, error.what()};
    }
  }
  contestant.runner->set_time_limit(std::nullopt);
  return std::nullopt;
}

std::variant<std::unique_ptr<Contestant>, Fault> Contest::enter(const std::vector<Plan>& plans) {
  const ScheduledProgram& base = untuned_->scheduled;
  auto next_plan = plans.begin();
  auto contestant = std::make_unique<Contestant>(Contestant{
      schedule_program(base.program, base.target, [&](const Workload&) { return *next_plan++; })});
  std::vector<std::string> objects;
  try {
    objects = compile_routines(contestant->scheduled, compile_);
  } catch (const JobError& error) {
    return Fault{error.job(), status::kBuildError, error.what()};
  }
  start(*contestant, objects);
  if (std::optional<Fault> fault = check(*contestant)) return *std::move(fault);
  return contestant;
}

std::vector<Timing> Contest::race(Contestant& holder, Contestant& challenger, double seconds) {
  constexpr int kLeastTurns = 5;
  const size_t routines = holder.scheduled.routines.size();
  std::vector<std::vector<double>> times(routines);
  std::vector<std::vector<double>> ratios(routines);
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  for (int turn = 0; turn < kLeastTurns || std::chrono::steady_clock::now() < end; ++turn) {
    const std::vector<double> held = time_routines(holder);
    const std::vector<double> challenged = time_routines(challenger);
    for (size_t i = 0; i < routines; ++i) {
      times[i].push_back(held[i]);
      ratios[i].push_back(challenged[i] / held[i]);
    }
  }
  std::vector<Timing> timings;
  for (size_t i = 0; i < routines; ++i)
    timings.push_back({median(times[i]), median(times[i]) * median(ratios[i])});
  return timings;
}

}  // namespace nncc
