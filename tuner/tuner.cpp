#include "tuner/tuner.h"

#include <algorithm>
#include <numeric>

#include "support/log.h"
#include "tuner/log_file.h"
#include "tuner/search.h"

namespace nncc {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr double kRaceSeconds = 0.35;
constexpr double kFinalRaceSeconds = 1.5;
/// Two races of the same code differ by about this much.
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
  /// How many of the model's kernels share it.
  int64_t kernels = 0;
  /// All its kernels together, untuned.
  double seconds = 0;
  int64_t trials_since_gain = 0;
  /// What has passed as this very routine. The history may know a schedule from another model.
  std::set<Schedule> judged;

  /// The model's time that is at stake, less as trials go by without a gain.
  double priority() const { return seconds / speedup / static_cast<double>(3 + trials_since_gain); }
  bool is_tuned() const { return Schedule::of(best) != Schedule::of(untuned); }
};

struct Round {
  std::vector<Trial> trials;
  /// Beside `trials`, if they come from the search.
  std::vector<Candidate> candidates;
};

class Tuner {
 public:
  Tuner(Judge& judge, History& history, const TuningJob& job)
      : judge_(judge),
        history_(history),
        job_(job),
        cpu_(judge.untuned().target.model),
        log_(job.log),
        search_(history, job.setting, cpu_) {
    for (const auto& [workload, plan] : judge.untuned().routines)
      tasks_.push_back({workload, WorkloadKey::of(workload), plan, plan});
    for (const ScheduledKernel& kernel : judge.untuned().kernels) ++tasks_[kernel.routine].kernels;
  }

  TuningResult run() && {
    const Clock::time_point start = Clock::now();
    time_defaults();
    // Each of the last two races is at least as long as that first one, and a round costs a few.
    const Seconds first_race = job_.setting.is_estimate ? Seconds(0) : Clock::now() - start;
    closing_time_ = 2 * (first_race + Seconds(job_.setting.is_estimate ? 0 : kFinalRaceSeconds));
    Seconds round_time = 3 * first_race;
    settle(/*must_race=*/false);
    // However slow the model is, it gets one round.
    for (bool is_first = true;
         result_.trials < job_.most_trials && (is_first || has_time_for(1.1 * round_time));
         is_first = false) {
      const Clock::time_point round_start = Clock::now();
      const Round round = choose_round();
      result_.is_exhausted = round.trials.empty();
      if (result_.is_exhausted) break;
      result_.trials += play(round);
      settle(/*must_race=*/is_first);
      round_time = std::max<Seconds>(0.8 * round_time, Clock::now() - round_start);
      if (job_.progress) job_.progress(result_.trials);
    }
    check_whole_model();
    return std::move(result_);
  }

 private:
  bool has_time_for(Seconds time) const {
    return Seconds(job_.deadline - Clock::now()) > time + closing_time_;
  }

  const Standings& standings_of(const Task& task) const {
    return history_.standings(job_.setting, task.key);
  }

  std::vector<Plan> best_plans() const {
    std::vector<Plan> plans;
    for (const Task& task : tasks_) plans.push_back(task.best);
    return plans;
  }

  /// The verdict is against `task.best`, and the record against the untuned plan.
  void record(const Task& task, const Plan& plan, const Verdict& verdict) {
    const auto kernels = static_cast<double>(task.kernels);
    const Record record{task.key,
                        job_.setting,
                        verdict.device,
                        Schedule::of(plan),
                        std::string(verdict.status),
                        verdict.timing.challenger / kernels,
                        verdict.timing.holder * task.speedup / kernels,
                        verdict.uncertainty};
    log_.append(record);
    history_.add(record);
    if (job_.observe) job_.observe(record);
  }

  void time_defaults() {
    const std::vector<Verdict> verdicts = judge_.time_untuned();
    for (size_t i = 0; i < tasks_.size(); ++i) {
      tasks_[i].seconds = verdicts[i].timing.holder;
      record(tasks_[i], tasks_[i].untuned, verdicts[i]);
      first_device_ = verdicts[i].device;
    }
  }

  void report_failure(const Task& task, const Plan& plan, const Verdict& verdict) {
    ++result_.failures;
    ++failures_in_a_row_;
    last_failure_ = verdict.detail;
    logging::warn("warning: {} for {}: {}", verdict.status, summarize(task.workload),
                  describe_schedule(plan));
    logging::debug("{}", verdict.detail);
  }

  /// Returns how many trials got a verdict.
  int64_t play(const Round& round) {
    const auto verdicts = judge_.compare(best_plans(), round.trials, kRaceSeconds);
    int64_t finished = 0;
    for (size_t i = 0; i < verdicts.size(); ++i) {
      const std::optional<Verdict>& verdict = verdicts[i];
      if (!verdict) continue;
      ++finished;
      const auto& [routine, plan] = round.trials[i];
      Task& task = tasks_[routine];
      record(task, plan, *verdict);
      if (verdict->status != status::kOk) {
        report_failure(task, plan, *verdict);
        continue;
      }
      failures_in_a_row_ = 0;
      task.judged.insert(Schedule::of(plan));
      if (!round.candidates.empty())
        search_.learn(task.key, round.candidates[i], verdict->timing.speedup());
    }
    if (failures_in_a_row_ >= kMostFailuresInARow) {
      throw InternalError(fmt::format("{} trials in a row failed, the last with: {}",
                                      failures_in_a_row_, last_failure_));
    }
    return finished;
  }

  /// The fastest schedule in the history that `build` would take, or would once it is confirmed.
  std::optional<Plan> leader_of(const Task& task) const {
    std::optional<Plan> leader;
    double fastest = task.speedup;
    for (const auto& [schedule, standing] : standings_of(task)) {
      const bool contends =
          standing.is_winner() || (!standing.is_rejected && !standing.is_confirmed() &&
                                   standing.speedup() >= standing.margin() * task.speedup);
      if (!contends || standing.speedup() <= fastest || schedule == Schedule::of(task.best))
        continue;
      if (std::optional<Plan> plan = replay_exactly(schedule, task.workload, cpu_)) {
        leader = std::move(plan);
        fastest = standing.speedup();
      }
    }
    return leader;
  }

  /// Hands each routine to its leader, after another race if that has not proved itself yet.
  void settle(bool must_race) {
    for (Round round;; round = {}, must_race = false) {
      for (int64_t i = 0; i < std::ssize(tasks_); ++i) {
        Task& task = tasks_[i];
        std::optional<Plan> leader = leader_of(task);
        if (!leader) continue;
        const Standing& standing = standings_of(task).at(Schedule::of(*leader));
        if (!standing.is_confirmed() || !task.judged.contains(Schedule::of(*leader))) {
          round.trials.push_back({i, *std::move(leader)});
          continue;
        }
        if (standing.speedup() >= standing.margin() * task.speedup) task.trials_since_gain = 0;
        task.best = *std::move(leader);
        task.speedup = standing.speedup();
      }
      if (round.trials.empty() || !(must_race || has_time_for(Seconds(0)))) return;
      play(round);
    }
  }

  /// Similar routines try different candidates, since they learn from each other.
  bool is_in(const Round& round, int64_t routine, const Candidate& candidate) const {
    return std::ranges::any_of(round.trials, [&](const Trial& trial) {
      const bool covers_it = candidate.is_seed()
                                 ? trial.routine == routine
                                 : tasks_[trial.routine].key.is_similar_to(tasks_[routine].key);
      return covers_it && Schedule::of(trial.plan) == Schedule::of(candidate.plan);
    });
  }

  /// Gives out one trial at a time, to the task that has most at stake then.
  Round choose_round() {
    const double total = std::transform_reduce(tasks_.begin(), tasks_.end(), 0.0, std::plus(),
                                               [](const Task& task) { return task.seconds; });
    Ints open = job_.routines.empty() ? iota(0, std::ssize(tasks_)) : job_.routines;
    std::erase_if(open, [&](int64_t i) { return tasks_[i].seconds < kLeastShare * total; });
    const Judge::Capacity capacity = judge_.capacity();
    const int64_t size = std::min(capacity.trials, job_.most_trials - result_.trials);
    std::map<int64_t, std::vector<Candidate>> proposals;
    Round round;
    while (!open.empty() && std::ssize(round.trials) < size) {
      const int64_t i = std::ranges::max(open, {}, [&](int64_t j) { return tasks_[j].priority(); });
      if (!proposals.contains(i))
        proposals[i] = search_.propose(tasks_[i].workload, tasks_[i].best);
      std::vector<Candidate>& left = proposals[i];
      std::erase_if(left, [&](const Candidate& candidate) { return is_in(round, i, candidate); });
      if (left.empty() ||
          std::ranges::count(round.trials, i, &Trial::routine) == capacity.trials_of_a_routine) {
        std::erase(open, i);
        continue;
      }
      round.trials.push_back({i, round.candidates.emplace_back(left.front()).plan});
      ++tasks_[i].trials_since_gain;
    }
    return round;
  }

  /// The winners below the best were slower still, so they go too.
  void withdraw(Task& task) {
    while (const auto winner = best_winner(standings_of(task), task.workload, cpu_))
      record(task, *winner, {status::kWithdrawn, {}, "", first_device_});
    task.best = task.untuned;
    ++result_.withdrawn;
  }

  /// Gains were measured one upon another, and beside other candidates. This measures them
  /// outright.
  void check_whole_model() {
    const bool has_changes = std::ranges::any_of(tasks_, &Task::is_tuned);
    result_.timings =
        judge_.compare_with_untuned(best_plans(), has_changes ? kFinalRaceSeconds : 0);
    const auto undo = [&](size_t routine) {
      if (tasks_[routine].is_tuned()) withdraw(tasks_[routine]);
      result_.timings[routine].challenger = result_.timings[routine].holder;
    };
    for (size_t i = 0; i < tasks_.size(); ++i) {
      if (tasks_[i].is_tuned() && result_.timings[i].speedup() <= 1) undo(i);
    }
    // What is left gains by itself, but may cost its neighbours more.
    const Timing total = std::reduce(result_.timings.begin(), result_.timings.end());
    if (total.challenger > (1 + kWholeModelNoise) * total.holder ||
        std::ranges::none_of(tasks_, &Task::is_tuned)) {
      for (size_t i = 0; i < tasks_.size(); ++i) undo(i);
    }
    result_.plans = best_plans();
    if (std::ranges::any_of(tasks_, &Task::is_tuned)) time_what_is_left();
  }

  /// The race that chose the plans has flattered them.
  void time_what_is_left() {
    result_.timings = judge_.compare_with_untuned(result_.plans, kFinalRaceSeconds);
  }

  Judge& judge_;
  History& history_;
  const TuningJob& job_;
  CpuModel cpu_;
  LogAppender log_;
  Search search_;
  std::vector<Task> tasks_;
  Seconds closing_time_{};
  std::string first_device_;
  int64_t failures_in_a_row_ = 0;
  std::string last_failure_;
  TuningResult result_;
};

}  // namespace

TuningResult tune(Judge& judge, History& history, const TuningJob& job) {
  return Tuner(judge, history, job).run();
}

}  // namespace nncc
