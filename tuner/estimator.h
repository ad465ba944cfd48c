#pragma once

#include "tuner/judge.h"

namespace nncc {

/// The judge for a CPU that is not at hand. It runs nothing, so it checks no result.
class Estimator : public Judge {
 public:
  Estimator(ScheduledProgram untuned, int64_t threads, int64_t jobs)
      : untuned_(std::move(untuned)), threads_(threads), jobs_(jobs) {}

  const ScheduledProgram& untuned() const override { return untuned_; }
  std::vector<Verdict> time_untuned() override;
  Capacity capacity() const override;
  double hertz() const override { return untuned_.target.model.hertz; }
  Verdicts compare(std::span<const Plan> holders, std::span<const Trial> trials,
                   double seconds) override;
  std::vector<Timing> compare_with_untuned(std::span<const Plan> plans, double seconds) override;

 private:
  /// Estimates those that are not known yet.
  void estimate(std::span<const Trial> trials);
  /// Throws an InternalError if it could not be built.
  double seconds_of(int64_t routine, const Plan& plan) const;

  ScheduledProgram untuned_;
  int64_t threads_;
  int64_t jobs_;
  /// The cycles of one call, or why it could not be built.
  std::map<Trial::Key, std::variant<double, std::string>> estimates_;
};

}  // namespace nncc
