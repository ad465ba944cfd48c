#pragma once

#include <random>

#include "tuner/history.h"

namespace nncc {

struct Candidate {
  Plan plan;
  /// How it differs from the best so far, such as "winograd row_block up".
  std::vector<std::string> moves;

  /// It is the best of a similar workload, or of this one in another setting.
  bool is_seed() const;
};

/// Proposes schedules near the best so far. They are ranked by the model of the CPU, corrected by
/// how each of their moves has done against the model, on this workload and on any other.
class Search {
 public:
  Search(const History& history, Setting setting, CpuModel cpu, Goal goal)
      : history_(history), setting_(std::move(setting)), cpu_(std::move(cpu)), goal_(goal) {}

  /// Schedules that the history does not have, the most promising first. Empty if none is found.
  std::vector<Candidate> propose(const Workload& workload, const Plan& best);
  /// `speedup` is the candidate's over `best`.
  void learn(const WorkloadKey& workload, const Candidate& candidate, const Plan& best,
             double speedup);

 private:
  /// Logarithms of measured over predicted speedup.
  struct Surprises {
    double sum = 0;
    double count = 0;
  };
  struct Belief {
    double surprise = 0;
    /// How much better the move may yet turn out.
    double doubt = 0;
  };

  std::vector<Candidate> neighbours(const Workload& workload, const Plan& best) const;
  std::vector<Candidate> leaps(const Workload& workload, const Plan& best, int64_t most_moves);
  std::vector<Candidate> seeds(const Workload& workload) const;
  Belief belief_in(const std::string& move, const WorkloadKey& workload) const;
  double expected_gain(const Candidate& candidate, const Plan& best, const WorkloadKey& key) const;
  double promise(const Candidate& candidate, const Plan& best, const WorkloadKey& key) const;

  const History& history_;
  Setting setting_;
  CpuModel cpu_;
  Goal goal_;
  std::mt19937 random_;  // NOLINT(bugprone-random-generator-seed): runs are to be repeatable.
  /// By move.
  std::map<std::string, Surprises> anywhere_;
  std::map<std::pair<WorkloadKey, std::string>, Surprises> by_workload_;
};

}  // namespace nncc
