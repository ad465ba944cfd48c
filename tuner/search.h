#pragma once

#include "tuner/history.h"

namespace nncc {

struct Candidate {
  Plan plan;
  /// How it differs from the best so far, such as "winograd row_block up".
  std::string move;
};

/// Proposes schedules near the best so far. They are ranked by the model of the CPU, corrected by
/// how each kind of move has done against the model on any kernel.
class Search {
 public:
  Search(const History& history, Setting setting, CpuModel cpu, Goal goal)
      : history_(history), setting_(std::move(setting)), cpu_(std::move(cpu)), goal_(goal) {}

  /// Empty once the history has all that is near `best`.
  std::optional<Candidate> propose(const Workload& workload, const Plan& best) const;
  /// `speedup` is the candidate's over `best`.
  void learn(const Candidate& candidate, const Plan& best, double speedup);

 private:
  struct Surprise {
    double sum = 0;
    int64_t count = 0;
  };

  std::vector<Candidate> neighbours(const Workload& workload, const Plan& best) const;
  std::vector<Candidate> seeds(const Workload& workload) const;
  double promise(const Candidate& candidate, const Plan& best) const;

  const History& history_;
  Setting setting_;
  CpuModel cpu_;
  Goal goal_;
  /// By move: the logarithm of measured over predicted speedup.
  std::map<std::string, Surprise> surprises_;
};

}  // namespace nncc
