#include "schedules/templates.h"

#include <algorithm>
#include <set>

#include "compiler/ir/builder.h"
#include "compiler/ir/text.h"
#include "compiler/passes/pipeline.h"
#include "compiler/program/program.h"
#include "tests/common/machines.h"
#include "tests/common/plain_loops.h"
#include "tests/common/random_layers.h"
#include "tests/common/random_plans.h"

namespace nncc::testing {
namespace {

/// Draws layers until one has a kernel that the template applies to.
Layer layer_for(const LayerKind& kind, const CpuModel& cpu, Random& random) {
  for (int attempt = 0; attempt < 100; ++attempt) {
    Layer layer = kind.make(random);
    for (const Kernel& kernel : make_program(optimize(layer.graph)).kernels) {
      if (find_template(kind.template_name, kernel.workload, cpu) != nullptr) return layer;
    }
  }
  bug("the template applies to none of these layers");
}

class Templates : public ::testing::TestWithParam<std::tuple<LayerKind, Machine>> {};

TEST_P(Templates, MatchPlainLoopsAtRandomPointsOfTheirSpace) {
  const auto& [kind, machine] = GetParam();
  skip_unless_it_runs(machine);
  const CpuModel& cpu = machine.target.model;
  Random random;
  Layer layer;
  std::set<std::string> pairs;
  // Each layer is tried with a few schedules, and the very first is the default.
  constexpr int64_t kSchedulesPerLayer = 3;
  for (int64_t round = 0; std::ssize(pairs) < slow_rounds(8) && !HasFailure(); ++round) {
    if (round % kSchedulesPerLayer == 0) layer = layer_for(kind, cpu, random);
    RandomPlans plans{
        random, cpu,
        [&](const Workload& each) { return find_template(kind.template_name, each, cpu); },
        round == 0};
    Tensor got;
    EXPECT_NO_THROW(got = run_compiled(layer.graph, layer.inputs, machine, std::ref(plans))[0]);
    EXPECT_TRUE(
        is_close(got, layer.expected, kind.template_name.ends_with("winograd") ? 2e-4 : 1e-5));
    if (HasFailure())
      ADD_FAILURE() << "round " << round << '\n' << plans.tried << to_text(layer.graph, 0);
    pairs.insert(plans.tried);
  }
}

INSTANTIATE_TEST_SUITE_P(, Templates,
                         ::testing::Combine(::testing::ValuesIn(layer_kinds()),
                                            ::testing::ValuesIn(machines())),
                         [](const auto& info) {
                           return std::get<0>(info.param).name + "_" + std::get<1>(info.param).name;
                         });

class Machines : public ::testing::TestWithParam<Machine> {};

TEST_P(Machines, RunThreeChannelsIntoSixAtWidth23WithTheKernelLoopUnrolled) {
  const CpuModel& cpu = GetParam().target.model;
  Random random;
  const Tensor input = random.tensor({1, 5, 23, 3});
  const Tensor weights = random.tensor({3, 3, 3, 6});
  const op::Conv conv{{{1, 1}, {1, 1}, {1, 1}, {1, 1}}};
  Builder builder;
  builder.output("y",
                 builder.add(conv, {builder.input("x", input.type()), builder.constant(weights)}));
  const Graph graph = std::move(builder).finish();
  for (const char* name : {"direct_conv", "winograd"}) {
    const Chooser unrolling = Chooser::replaying({{"unroll", 9}});
    const auto plan = [&](const Workload& workload) {
      Plan unrolled = make_plan(*find_template(name, workload, cpu), workload, cpu, unrolling);
      // A direct convolution takes a kernel row's taps and channels as one loop.
      EXPECT_THAT(
          describe_schedule(unrolled),
          ::testing::HasSubstr(unrolled.template_name == "winograd" ? "unroll=3" : "unroll=9"));
      return unrolled;
    };
    EXPECT_TRUE(is_close(run_compiled(graph, {&input, 1}, GetParam(), plan)[0],
                         plain::conv(input, weights, conv), 2e-4))
        << name;
  }
}

INSTANTIATE_TEST_SUITE_P(, Machines, ::testing::ValuesIn(machines()),
                         [](const auto& info) { return info.param.name; });

Workload conv_workload(const Ints& input, const Ints& weights, const std::string& attributes) {
  std::string zeros(3 * product(weights) - 2, ' ');
  for (size_t i = 0; i < zeros.size(); ++i) zeros[i] = "0, "[i % 3];
  return make_program(parse_graph(fmt::format(R"(
      %x = input name="x" type=float32{}
      %w = constant value=float32{}{{{}}}
      %y = conv %x, %w strides=[1, 1] dilations=[1, 1] pads_before=[1, 1] pads_after=[1, 1] {}
      output "y" %y)",
                                              input, weights, zeros, attributes)))
      .kernels[0]
      .workload;
}

TEST(DefaultPlan, PicksTheTemplateMadeForTheLayer) {
  const CpuModel cpu;
  EXPECT_EQ(default_plan(conv_workload({1, 40, 40, 48}, {3, 3, 48, 48}, ""), cpu).template_name,
            "winograd");
  EXPECT_EQ(
      default_plan(conv_workload({1, 40, 40, 48}, {3, 3, 1, 48}, "groups=48"), cpu).template_name,
      "depthwise");
  EXPECT_EQ(default_plan(conv_workload({1, 40, 40, 48}, {3, 3, 48, 48}, "dilations=[2, 2]"), cpu)
                .template_name,
            "winograd");
  EXPECT_EQ(
      default_plan(
          conv_workload({1, 40, 40, 48}, {3, 3, 48, 48}, "dilations=[2, 2] strides=[2, 2]"), cpu)
          .template_name,
      "direct_conv");
  EXPECT_EQ(default_plan(conv_workload({1, 40, 40, 48}, {3, 3, 48, 2}, "dilations=[2, 2]"), cpu)
                .template_name,
            "narrow_conv");
}

TEST(DefaultPlan, KeepsWeightsAtTheirSizeWhenAskedTo) {
  Workload workload = conv_workload({1, 40, 40, 48}, {3, 3, 48, 48}, "");
  workload.enlarging = Enlarging::Never;
  const Plan plan = default_plan(workload, CpuModel());
  EXPECT_EQ(plan.template_name, "lean_winograd");
  EXPECT_EQ(plan.packed_bytes(), (3 * 3 * 48 + 1) * 48 * 4);
}

TEST(Plans, ReplayFromTheirChoices) {
  const CpuModel cpu;
  const Workload workload = conv_workload({1, 23, 17, 24}, {3, 3, 24, 40}, "");
  Random random;
  for (const Template* candidate : applicable_templates(workload, cpu)) {
    const Plan plan =
        make_plan(*candidate, workload, cpu,
                  Chooser([&](const Choice& choice) { return random.pick(choice.options); }));
    std::map<std::string, int64_t> values;
    for (const Choice& choice : plan.choices) values[choice.name] = choice.value;
    EXPECT_EQ(describe_schedule(make_plan(*candidate, workload, cpu, Chooser::replaying(values))),
              describe_schedule(plan));
  }
}

}  // namespace
}  // namespace nncc::testing
