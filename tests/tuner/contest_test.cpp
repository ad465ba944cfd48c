#include "tuner/contest.h"

#include <csignal>

#include "compiler/ir/builder.h"
#include "schedules/halide/nest.h"
#include "schedules/templates.h"
#include "tests/support/testing.h"
#include "tuner/record.h"

namespace nncc::testing {
namespace {

/// A softmax and then a matmul, whose plan the tests spoil.
class Contests : public ::testing::Test {
 protected:
  Contests() {
    Builder builder;
    const Value x = builder.add(op::Softmax{1}, {builder.input("x", input_.type())});
    builder.output("y", builder.matmul(x, builder.constant(random_.tensor({40, 32}))));
    const Target target = resolve_target({.cpu = "x86-64"});
    const ScheduledProgram scheduled = schedule_program(
        make_program(std::move(builder).finish()), target,
        [&](const Workload& workload) { return default_plan(workload, target.model); });
    const Workload& product = scheduled.routines[1].workload;
    plans_ = {
        scheduled.routines[0].plan,
        make_plan(*competing_templates(product, target.model, Goal::Speed)[0], product,
                  target.model, Chooser::replaying({{"rows", 1}, {"vectors", 1}, {"unroll", 1}}))};
    contest_ = std::make_unique<Contest>(scheduled, std::vector{input_}, 1, CompileOptions());
  }

  std::string fault_of_matmul() {
    const auto entry = contest_->enter(plans_);
    const Fault* fault = std::get_if<Fault>(&entry);
    EXPECT_TRUE(fault == nullptr || fault->routine == 1);
    return std::string(fault != nullptr ? fault->status : status::kOk);
  }

  Plan& matmul() { return plans_[1]; }

 private:
  Random random_;
  Tensor input_ = random_.tensor({24, 40});
  std::vector<Plan> plans_;
  std::unique_ptr<Contest> contest_;
};

TEST_F(Contests, AdmitARightPlan) { EXPECT_EQ(fault_of_matmul(), status::kOk); }

TEST_F(Contests, CatchAWrongResult) {
  Packing& packing = matmul().packings.at(1);
  packing.pack = [bytes = packing.bytes](const Tensor&) { return std::string(bytes, '\0'); };
  EXPECT_EQ(fault_of_matmul(), status::kWrongResult);
}

TEST_F(Contests, CatchACompilerThatDies) {
  matmul().phases[0].loops[0].steps[0] = [](Nest&) { raise(SIGKILL); };
  EXPECT_EQ(fault_of_matmul(), status::kBuildError);
}

TEST_F(Contests, CatchACrash) {
  matmul().phases[0].loops[0].steps[0] = [](Nest& nest) {
    const Halide::RDom once = make_loops({Range::upto(1)});
    nest.store(once, 0, Region::of_operand(1), once[0], 1.0F);  // Weights are read-only.
  };
  EXPECT_EQ(fault_of_matmul(), status::kCrash);
}

TEST_F(Contests, CatchAHang) {
  matmul().phases[0].loops[0].rounds = INT32_MAX;
  EXPECT_EQ(fault_of_matmul(), status::kTimeout);
}

}  // namespace
}  // namespace nncc::testing
