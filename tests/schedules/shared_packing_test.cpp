#include "schedules/shared_packing.h"

#include "compiler/ir/builder.h"
#include "compiler/passes/pipeline.h"
#include "compiler/program/program.h"
#include "tests/common/machines.h"
#include "tests/common/random_layers.h"

namespace nncc::testing {
namespace {

class SharedPacking : public ::testing::TestWithParam<LayerKind> {};

TEST_P(SharedPacking, GivesEveryX86CpuAPlanThatIsRight) {
  const std::vector<Machine> all = machines();
  const std::span<const Machine> x86 = std::span(all).first(3);
  std::vector<CpuModel> cpus;
  for (const Machine& machine : x86) cpus.push_back(machine.target.model);
  Random random;
  for (int64_t round = 0; round < rounds(2); ++round) {
    const Layer layer = GetParam().make(random);
    for (size_t i = 0; i < x86.size(); ++i) {
      const auto plan = [&](const Workload& workload) {
        std::vector<Plan> own;
        for (const CpuModel& cpu : cpus) own.push_back(default_plan(workload, cpu));
        const std::vector<Plan> shared = share_packing(workload, cpus, own);
        EXPECT_TRUE(shared[i].packings == shared[0].packings);
        return shared[i];
      };
      EXPECT_TRUE(
          is_close(run_compiled(layer.graph, layer.inputs, x86[i], plan)[0], layer.expected, 2e-4))
          << x86[i].name;
    }
  }
}

/// Of two random points that agree on the choices which say that they affect packing.
void expect_same_packing(const Template& chosen, const Kernel& kernel, Random& random) {
  const CpuModel cpu;
  std::map<std::string, int64_t> kept;
  const Chooser chooser([&](const Choice& choice) {
    const int64_t value = random.pick(choice.options);
    return choice.affects == Affects::Packing ? kept.try_emplace(choice.name, value).first->second
                                              : value;
  });
  const Plan first = make_plan(chosen, kernel.workload, cpu, chooser);
  const Plan second = make_plan(chosen, kernel.workload, cpu, chooser);
  for (const Choice& choice : second.choices) {
    // Another choice has ruled this value out.
    if (kept.contains(choice.name) && kept.at(choice.name) != choice.value) return;
  }
  EXPECT_TRUE(first.packings == second.packings) << describe_schedule(first) << '\n'
                                                 << describe_schedule(second);
}

TEST_P(SharedPacking, DependsOnlyOnTheChoicesThatSaySo) {
  Random random;
  for (int64_t round = 0; round < rounds(20) && !HasFailure(); ++round) {
    const Program program = make_program(optimize(GetParam().make(random).graph));
    for (const Kernel& kernel : program.kernels) {
      for (const Template* candidate : applicable_templates(kernel.workload, CpuModel()))
        expect_same_packing(*candidate, kernel, random);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, SharedPacking, ::testing::ValuesIn(layer_kinds()),
                         [](const auto& info) { return info.param.name; });

TEST(SharedWinograd, HasOneBlockOfPanelsOnAllCpus) {
  Random random;
  Builder builder;
  const Value x = builder.input("x", random.tensor({1, 56, 56, 64}).type());
  builder.output("y", builder.add(op::Conv{{{1, 1}, {1, 1}, {1, 1}, {1, 1}}},
                                  {x, builder.constant(random.tensor({3, 3, 64, 64}))}));
  const Workload workload = make_program(std::move(builder).finish()).kernels[0].workload;
  const std::vector<CpuModel> cpus(2);
  std::vector<Plan> own;
  for (const int64_t panels : {1, 2}) {
    own.push_back(make_plan(*find_template("winograd", workload, cpus[0]), workload, cpus[0],
                            Chooser::replaying({{"panel_block", panels}})));
  }
  ASSERT_NE(describe_schedule(own[0]), describe_schedule(own[1]));
  const std::vector<Plan> shared = share_packing(workload, cpus, own);
  EXPECT_EQ(shared[0].template_name, "winograd");
  EXPECT_EQ(describe_schedule(shared[0]), describe_schedule(shared[1]));
}

}  // namespace
}  // namespace nncc::testing
