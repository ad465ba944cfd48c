#include <algorithm>

#include "codegen/target/resolve.h"
#include "compiler/ir/text.h"
#include "compiler/passes/narrowings.h"
#include "compiler/passes/pipeline.h"
#include "compiler/precision/roles.h"
#include "compiler/program/program.h"
#include "tests/common/machines.h"
#include "tests/common/random_layers.h"
#include "tests/common/random_plans.h"

namespace nncc::testing {
namespace {

/// With any mix of types, and not only those that would pay.
Graph narrowed_at_random(const Graph& graph, Random& random) {
  std::vector<Narrowing> narrowings;
  for (const Node& node : graph.nodes) {
    Narrowing& narrowing = narrowings.emplace_back();
    if (node.type.dtype != DType::Float32 || node.as<op::Constant>() != nullptr) continue;
    const auto* pool = node.as<op::Pool>();
    const std::optional<Value> weights = weights_of(node);
    const bool has_half_form = weights || node.as<op::Elementwise>() != nullptr ||
                               (pool != nullptr && pool->kind == op::PoolKind::Max);
    narrowing.is_stored = !random.one_in(4);
    narrowing.computes = has_half_form && !random.one_in(4);
    narrowing.has_narrow_weights =
        weights && graph.constant(*weights) != nullptr && random.one_in(2);
  }
  return apply_narrowings(graph, narrowings);
}

std::vector<std::tuple<LayerKind, Machine>> pairings() {
  const Target halves = resolve_target({.cpu = "cortex-a76"});
  const std::vector<Machine> all = {
      {"halves", halves, true},
      {"neon", resolve_target({.cpu = "cortex-a72"}), true},
      {"native", resolve_target({.cpu = "native"})},
      {"sse2", resolve_target({.cpu = "x86-64"})},
      {"stand_in", stand_in_for(halves, resolve_target({.cpu = "native"}))}};
  std::vector<std::tuple<LayerKind, Machine>> pairs;
  for (const LayerKind& kind : layer_kinds()) {
    // The generic template differs between them only in how it converts.
    const size_t count = kind.template_name == "generic" ? 1 : all.size();
    for (const Machine& machine : std::span(all).first(count)) pairs.emplace_back(kind, machine);
  }
  return pairs;
}

class HalfTemplates : public ::testing::TestWithParam<std::tuple<LayerKind, Machine>> {};

TEST_P(HalfTemplates, MatchPlainLoopsAtRandomPointsOfTheirSpace) {
  const auto& [kind, machine] = GetParam();
  skip_unless_it_runs(machine);
  const CpuModel& cpu = machine.target.model;
  const auto under_test = [&](const Workload& workload) {
    return find_template(kind.template_name, workload, cpu);
  };
  Random random;
  int64_t tried = 0;
  const int64_t wanted = slow_rounds(cpu.computes_in_halves() && machine.is_emulated ? 6 : 3);
  for (int64_t draw = 0; tried < wanted && !HasFailure(); ++draw) {
    ASSERT_LT(draw, 100 * wanted) << "the template applies to too few of these layers";
    const Layer layer = kind.make(random);
    const Graph graph = narrowed_at_random(optimize(layer.graph), random);
    if (std::ranges::none_of(make_program(optimize(graph)).kernels, under_test, &Kernel::workload))
      continue;
    RandomPlans plans{random, cpu, under_test, tried % 3 == 0};
    // A status would throw, so this also shows that a dirty workspace raises no false alarm.
    Tensor got;
    EXPECT_NO_THROW(got = run_compiled(graph, layer.inputs, machine, std::ref(plans))[0]);
    EXPECT_TRUE(
        is_close(got, layer.expected, kind.template_name.ends_with("winograd") ? 2e-2 : 5e-3));
    if (HasFailure()) ADD_FAILURE() << plans.tried << to_text(graph, 0);
    ++tried;
  }
}

INSTANTIATE_TEST_SUITE_P(, HalfTemplates, ::testing::ValuesIn(pairings()), [](const auto& info) {
  return std::get<0>(info.param).name + "_" + std::get<1>(info.param).name;
});

}  // namespace
}  // namespace nncc::testing
