#include "tuner/tuner.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "tuner/log_file.h"
#include "tuner/search.h"

namespace nncc {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// Candidates in one build of the model. More would share its cost better, but learn less often.
constexpr size_t kRoundSize = 12;
constexpr double kRaceSeconds = 0.4;
constexpr double kFinalRaceSeconds = 1.5;
/// A candidate that wins by this much is measured again, and has to win again.
constexpr double kWinningMargin = 1.02;
/// Two processes with the same code differ by about this much.
constexpr double kWholeModelNoise = 0.01;
/// Routines below this share of the model's time are not worth a trial.
constexpr double kLeastShare = 0.001;
constexpr int64_t kMostFailuresInARow = 8;

/// A routine under tuning.
struct Task {
  Workload workload;
  WorkloadKey key;
  Plan untuned;
  Plan best;
  /// Of `best` over `untuned`.
  double speedup = 1;
  int64_t kernels = 0;
  /// All its kernels together, untuned.
  double seconds = 0;
  int64_t trials_since_gain = 0;

  /// The model's time that is at stake, less as trials go by without a gain.
  double priority() const { return seconds / speedup / static_cast<double>(3 + trials_since_gain); }
  bool is_tuned() const { return Schedule::of(best) != Schedule::of(untuned); }
};

using Round = std::map<int64_t, Candidate>;

class Tuner {
 public:
  Tuner(Contest& contest, History& history, const TuningJob& job)
      : contest_(contest),
        history_(history),
        job_(job),
        cpu_(contest.untuned().scheduled.target.model),
        log_(job.log),
        search_(history, job.setting, cpu_, job.goal) {
    const ScheduledProgram& scheduled = contest.untuned().scheduled;
    for (const Routine& routine : scheduled.routines) {
      tasks_.push_back({routine.workload, WorkloadKey::of(routine.workload), routine.plan});
    }
    for (const ScheduledKernel& kernel : scheduled.kernels) ++tasks_[kernel.routine].kernels;
  }

  TuningResult run() && {
    const Clock::time_point start = Clock::now();
    measure_defaults();
    // Before the first round has been timed, its cost is a guess from the race above.
    Seconds round_time = 4 * (Clock::now() - start);
    while (result_.trials < job_.most_trials &&
           Seconds(job_.deadline - Clock::now()) > 1.5 * round_time + Seconds(kFinalRaceSeconds)) {
      const Clock::time_point round_start = Clock::now();
      Round round = choose_round();
      result_.is_exhausted = round.empty();
      if (result_.is_exhausted) break;
      play(round);
      round_time = std::max<Seconds>(0.8 * round_time, Clock::now() - round_start);
      if (job_.progress) job_.progress(result_.trials);
    }
    check_whole_model();
    return std::move(result_);
  }

 private:
  void record(const Task& task, const Plan& plan, std::string_view status, double seconds = 0,
              double default_seconds = 0) {
    const auto kernels = static_cast<double>(task.kernels);
    const Record record{task.key,
                        job_.setting,
                        job_.device_name,
                        Schedule::of(plan),
                        std::string(status),
                        seconds / kernels,
                        default_seconds / kernels};
    log_.append(record);
    history_.add(record);
  }

  /// Takes what `build` would take from the history, so that the two always agree.
  void select(Task& task) {
    Plan plan = select_plan(history_, job_.setting, task.workload, cpu_, job_.goal);
    if (Schedule::of(plan) != Schedule::of(task.best)) holder_.reset();
    task.best = std::move(plan);
    task.speedup =
        task.is_tuned()
            ? history_.standings(job_.setting, task.key).at(Schedule::of(task.best)).speedup()
            : 1;
  }

  void measure_defaults() {
    const std::vector<Timing> timings = Contest::race(contest_.untuned(), contest_.untuned(), 0);
    for (size_t i = 0; i < tasks_.size(); ++i) {
      Task& task = tasks_[i];
      task.seconds = timings[i].holder;
      record(task, task.untuned, status::kOk, task.seconds, task.seconds);
      select(task);
    }
  }

  void reject(const Fault& fault, const Plan& plan) {
    Task& task = tasks_[fault.routine];
    record(task, plan, fault.status);
    select(task);
    ++result_.failures;
    spdlog::warn("warning: {} for {}: {}", fault.status, summarize(task.workload),
                 describe_schedule(plan));
    spdlog::debug("{}", fault.detail);
    if (++failures_in_a_row_ >= kMostFailuresInARow) {
      throw InternalError(fmt::format("{} trials in a row failed, the last with: {}",
                                      failures_in_a_row_, fault.detail));
    }
  }

  /// The best plans, with the round's candidates in their places. Candidates at fault leave it.
  std::unique_ptr<Contestant> enter(Round& round) {
    for (;;) {
      std::vector<Plan> plans;
      for (const Task& task : tasks_) plans.push_back(task.best);
      for (const auto& [routine, candidate] : round) plans[routine] = candidate.plan;
      auto entry = contest_.enter(plans);
      if (auto* contestant = std::get_if<std::unique_ptr<Contestant>>(&entry))
        return std::move(*contestant);
      const Fault& fault = std::get<Fault>(entry);
      reject(fault, plans[fault.routine]);
      round.erase(fault.routine);
    }
  }

  /// The model with the best plans so far.
  Contestant& holder() {
    if (std::ranges::none_of(tasks_, &Task::is_tuned)) return contest_.untuned();
    if (Round none; !holder_) holder_ = enter(none);
    return *holder_;
  }

  Round choose_round() const {
    double total = 0;
    for (const Task& task : tasks_) total += task.seconds;
    Ints order = iota(0, std::ssize(tasks_));
    std::ranges::stable_sort(order, {}, [&](int64_t i) { return -tasks_[i].priority(); });
    const auto size = std::min<size_t>(kRoundSize, job_.most_trials - result_.trials);
    Round round;
    for (const int64_t i : order) {
      if (round.size() == size || tasks_[i].seconds < kLeastShare * total) continue;
      if (auto candidate = search_.propose(tasks_[i].workload, tasks_[i].best))
        round.emplace(i, *std::move(candidate));
    }
    return round;
  }

  /// Records each candidate's time, and keeps in the round only those that won.
  void race(Round& round, Contestant& challenger) {
    const std::vector<Timing> timings = Contest::race(holder(), challenger, kRaceSeconds);
    std::erase_if(round, [&](const auto& entry) {
      const auto& [routine, candidate] = entry;
      const Task& task = tasks_[routine];
      const Timing& timing = timings[routine];
      record(task, candidate.plan, status::kOk, timing.challenger, timing.holder * task.speedup);
      search_.learn(candidate, task.best, timing.holder / timing.challenger);
      return timing.holder < kWinningMargin * timing.challenger;
    });
  }

  void play(Round& round) {
    result_.trials += std::ssize(round);
    const std::unique_ptr<Contestant> challenger = enter(round);
    if (round.empty()) return;
    failures_in_a_row_ = 0;
    for (const auto& [routine, candidate] : round) ++tasks_[routine].trials_since_gain;
    race(round, *challenger);
    if (round.empty()) return;
    // New memory for both, since where it lies can favour one side for as long as it lives.
    contest_.reopen(holder());
    contest_.reopen(*challenger);
    const Round contenders = round;
    race(round, *challenger);
    for (const auto& [routine, candidate] : round) tasks_[routine].trials_since_gain = 0;
    for (const auto& [routine, candidate] : contenders) select(tasks_[routine]);
  }

  /// Gains were measured one upon another, and beside other candidates. This measures them
  /// outright.
  void check_whole_model() {
    Contestant& tuned = holder();
    result_.timings = Contest::race(contest_.untuned(), tuned,
                                    &tuned == &contest_.untuned() ? 0 : kFinalRaceSeconds);
    const Timing total = total_of(result_.timings);
    const bool is_slower = total.challenger > (1 + kWholeModelNoise) * total.holder;
    for (size_t i = 0; i < tasks_.size(); ++i) {
      Task& task = tasks_[i];
      Timing& timing = result_.timings[i];
      if (task.is_tuned() && (is_slower || timing.challenger >= timing.holder)) {
        ++result_.withdrawn;
        // The winners below it were slower still.
        for (; task.is_tuned(); select(task)) record(task, task.best, status::kWithdrawn);
      }
      if (!task.is_tuned()) timing.challenger = timing.holder;
      result_.plans.push_back(task.best);
    }
  }

  Contest& contest_;
  History& history_;
  const TuningJob& job_;
  CpuModel cpu_;
  LogAppender log_;
  Search search_;
  std::vector<Task> tasks_;
  /// Null if it has to be built anew.
  std::unique_ptr<Contestant> holder_;
  int64_t failures_in_a_row_ = 0;
  TuningResult result_;
};

}  // namespace

TuningResult tune(Contest& contest, History& history, const TuningJob& job) {
  return Tuner(contest, history, job).run();
}

}  // namespace nncc
