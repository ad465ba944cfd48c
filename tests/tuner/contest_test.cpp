#include "tuner/contest.h"

#include <csignal>

#include "codegen/target/resolve.h"
#include "compiler/ir/builder.h"
#include "schedules/halide/nest.h"
#include "schedules/templates.h"
#include "tests/common/testing.h"

namespace nncc::testing {
namespace {

using ::testing::ElementsAre;

/// A matmul, whose plan the tests spoil, and then a softmax, whose trial must not suffer for that.
class Contests : public ::testing::Test {
 protected:
  Contests() {
    Builder builder;
    const Value product = builder.matmul(builder.input("x", input_.type()),
                                         builder.constant(random_.tensor({40, 32})));
    builder.output("y", builder.add(op::Softmax{1}, {product}));
    const Target target = resolve_target({.cpu = "x86-64"});
    const ScheduledProgram scheduled = schedule_program(
        make_program(std::move(builder).finish()), target,
        [&](const Workload& workload) { return default_plan(workload, target.model); });
    for (const Routine& routine : scheduled.routines) {
      trials_.push_back(
          {std::ssize(trials_),
           make_plan(*competing_templates(routine.workload, target.model)[0], routine.workload,
                     target.model,
                     Chooser([](const Choice& choice) { return choice.options[0]; }))});
    }
    contest_ = std::make_unique<Contest>(scheduled, std::vector{input_}, 2,
                                         std::vector{std::make_shared<Device>()}, CompileOptions());
  }

  std::vector<std::string_view> statuses() {
    std::vector<std::string_view> all;
    for (const auto& verdict : contest_->compare(contest_->untuned().plans(), trials_, 0))
      all.push_back(verdict.value().status);
    return all;
  }

  Plan& matmul() { return trials_[0].plan; }

 private:
  Random random_;
  Tensor input_ = random_.tensor({24, 40});
  std::vector<Trial> trials_;
  std::unique_ptr<Contest> contest_;
};

TEST_F(Contests, AdmitRightPlans) { EXPECT_THAT(statuses(), ElementsAre("ok", "ok")); }

TEST_F(Contests, CatchAWrongResult) {
  std::get<packing::Panels>(matmul().packings.at(1)).source.column_stride = 0;
  EXPECT_THAT(statuses(), ElementsAre("wrong_result", "ok"));
}

TEST_F(Contests, CatchAResultThatIsNotAllWritten) {
  matmul().phases[0].tasks = matmul().phases[0].tasks - 1;
  EXPECT_THAT(statuses(), ElementsAre("wrong_result", "ok"));
}

TEST_F(Contests, CatchACompilerThatDies) {
  matmul().phases[0].loops[0].steps[0] = [](Nest&) { raise(SIGKILL); };
  EXPECT_THAT(statuses(), ElementsAre("build_error", "ok"));
}

TEST_F(Contests, CatchACrash) {
  matmul().phases[0].loops[0].steps[0] = [](Nest& nest) {
    const Halide::RDom once = make_loops({Range::upto(1)});
    nest.store(once, 0, Region::of_operand(1), once[0], 1.0F);  // Weights are read-only.
  };
  EXPECT_THAT(statuses(), ElementsAre("crash", "ok"));
}

TEST_F(Contests, CatchAHang) {
  matmul().phases[0].loops[0].rounds = INT32_MAX;
  EXPECT_THAT(statuses(), ElementsAre("timeout", "ok"));
}

}  // namespace
}  // namespace nncc::testing
