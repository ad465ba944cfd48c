#include "tuner/tuner.h"

#include <cmath>

#include "codegen/target/resolve.h"
#include "compiler/ir/builder.h"
#include "tests/common/testing.h"

namespace nncc::testing {
namespace {

int64_t choice_of(const Plan& plan, const std::string& name) {
  return Schedule::of(plan).choices.at(name);
}

/// Judges one matmul by a formula, in which 3 rows and an unroll of 7 are best.
class ScriptedJudge : public Judge {
 public:
  ScriptedJudge() {
    Builder builder;
    const Value x = builder.input("x", {DType::Float32, to_shape({48, 56})});
    builder.output("y", builder.matmul(x, builder.constant(Random().tensor({56, 16}))));
    const Target target = resolve_target({.cpu = "x86-64-v3"});
    untuned_ = schedule_program(
        make_program(std::move(builder).finish()), target,
        [&](const Workload& workload) { return default_plan(workload, target.model); });
  }

  const ScheduledProgram& untuned() const override { return untuned_; }
  Capacity capacity() const override { return {4, 4}; }
  double hertz() const override { return 2e9; }
  std::vector<Verdict> time_untuned() override {
    return {{status::kOk, compare_with_untuned(untuned_.plans(), 0)[0]}};
  }

  std::vector<std::optional<Verdict>> compare(std::span<const Plan> holders,
                                              std::span<const Trial> trials, double) override {
    std::vector<std::optional<Verdict>> verdicts;
    for (const Trial& trial : trials) {
      // No two samples are quite equal.
      const double drift = 1 + 1e-6 * static_cast<double>(++samples_);
      Verdict verdict{status::kOk, {seconds(holders[0]) * drift, seconds(trial.plan) * drift}};
      meddle(verdict, samples_);
      verdicts.emplace_back(verdict);
    }
    return verdicts;
  }

  std::vector<Timing> compare_with_untuned(std::span<const Plan> plans, double) override {
    const Plan& usual = untuned_.routines[0].plan;
    const bool is_tuned = Schedule::of(plans[0]) != Schedule::of(usual);
    return {{seconds(usual), seconds(plans[0]) * (is_tuned ? slowdown_in_whole_model : 1)}};
  }

  std::function<double(const Plan&)> seconds = [](const Plan& plan) {
    return 1 + 0.1 * static_cast<double>(std::abs(choice_of(plan, "rows") - 3) +
                                         std::abs(choice_of(plan, "unroll") - 7));
  };
  std::function<void(Verdict&, int64_t sample)> meddle = [](Verdict&, int64_t) {};
  double slowdown_in_whole_model = 1;

 private:
  ScheduledProgram untuned_;
  int64_t samples_ = 0;
};

class Tuning : public ::testing::Test {
 protected:
  TuningResult tune_for(int64_t trials) {
    History history = std::filesystem::exists(log_) ? History::read({&log_, 1}) : History();
    return tune(judge, history, {.setting = setting_, .log = log_, .most_trials = trials});
  }

  /// What a later build takes from the log.
  Plan built() const {
    return select_plan(History::read({&log_, 1}), setting_, judge.untuned().routines[0].workload,
                       judge.untuned().target.model);
  }

  bool builds_the_default() const {
    return Schedule::of(built()) == Schedule::of(judge.untuned().routines[0].plan);
  }

  ScriptedJudge judge;

 private:
  Setting setting_{"any", 1};
  TemporaryDirectory folder_;
  Path log_ = folder_ / "log";
};

TEST_F(Tuning, FindsWhatTheCpuModelDoesNotExpect) {
  const TuningResult result = tune_for(80);
  EXPECT_EQ(result.trials, 80);
  EXPECT_EQ(judge.seconds(result.plans[0]), 1);
  EXPECT_EQ(judge.seconds(built()), 1);
}

TEST_F(Tuning, TakesUpTheWinnerOfAnEarlierRun) {
  const double first = judge.seconds(tune_for(40).plans[0]);
  ASSERT_FALSE(builds_the_default());
  EXPECT_EQ(judge.seconds(tune_for(0).plans[0]), first);
}

TEST_F(Tuning, MeasuresAFalselyFastSampleAgainAndRejectsIt) {
  judge.seconds = [](const Plan&) { return 1; };
  int64_t samples = 0;
  judge.meddle = [&](Verdict& verdict, int64_t sample) {
    samples = sample;
    if (sample == 2) verdict.timing.challenger /= 5;
  };
  tune_for(8);
  EXPECT_EQ(samples, 9);
  EXPECT_TRUE(builds_the_default());
}

TEST_F(Tuning, WithdrawsWinnersThatDoNotHoldInTheWholeModel) {
  judge.slowdown_in_whole_model = 2;
  const TuningResult result = tune_for(40);
  EXPECT_EQ(result.withdrawn, 1);
  EXPECT_EQ(result.timings[0].speedup(), 1);
  EXPECT_TRUE(builds_the_default());
}

TEST_F(Tuning, GoesOnAfterSomeFailures) {
  judge.meddle = [](Verdict& verdict, int64_t sample) {
    if (sample <= 3) verdict = {status::kCrash};
  };
  EXPECT_EQ(tune_for(40).failures, 3);
  EXPECT_FALSE(builds_the_default());
}

TEST_F(Tuning, StopsAfterRepeatedFailuresAndShowsTheCause) {
  judge.meddle = [](Verdict& verdict, int64_t) { verdict = {status::kCrash, {}, "the cause"}; };
  EXPECT_THAT([&] { tune_for(40); },
              ::testing::ThrowsMessage<InternalError>(::testing::HasSubstr("the cause")));
  EXPECT_TRUE(builds_the_default());
}

}  // namespace
}  // namespace nncc::testing
