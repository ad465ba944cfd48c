// Attention in several blocks of keys, against the softmax of whole rows.
#include "codegen/target/resolve.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/graph_evaluator.h"
#include "compiler/passes/pipeline.h"
#include "tests/common/machines.h"
#include "tests/common/plain_loops.h"
#include "tests/common/random_plans.h"

namespace nncc::testing {
namespace {

/// What follows the softmax.
enum class After : uint8_t { Nothing, ZeroForNan, Square };

struct Case {
  std::string name;
  std::string cpu;
  After after = After::Nothing;
  bool is_open = false;
  bool is_half = false;
};

std::ostream& operator<<(std::ostream& stream, const Case& each) { return stream << each.name; }

constexpr int64_t kHeads = 2;

Graph attention(const Dim& queries, const Dim& keys, int64_t depth, int64_t width, After after) {
  using enum ScalarOp;
  Builder builder;
  const auto input = [&](const std::string& name, const Shape& shape) {
    return builder.input(name, {DType::Float32, shape});
  };
  const Value q = input("q", {kHeads, queries, depth});
  const Value k = builder.transpose(input("k", {kHeads, keys, depth}), {0, 2, 1});
  const Value v = input("v", {kHeads, keys, width});
  const Value mask = input("mask", {1, queries, keys});
  Value p = builder.add(op::Softmax{2}, {builder.apply(Add, {builder.matmul(q, k), mask})});
  if (after == After::Square) p = builder.apply(Multiply, {p, p});
  if (after == After::ZeroForNan) {
    const Value is_nan = builder.apply(Not, {builder.apply(Equal, {p, p})});
    p = builder.apply(Select, {is_nan, builder.scalar(p, 0), p});
  }
  builder.output("y", builder.apply(Max, builder.matmul(p, v), -0.125));
  return std::move(builder).finish();
}

/// Its rows take turns among all that is hard for a running softmax.
Tensor mask_of(int64_t queries, int64_t keys) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr double kLowest = std::numeric_limits<float>::lowest();
  return plain::tabulate({1, queries, keys}, [&](const Ints& at) {
    const auto key = static_cast<double>(at[2]);
    const bool is_late = at[2] >= keys - 3;
    const double rows[] = {0,
                           is_late ? 0 : -kInfinity,
                           at[2] < 3 ? 0 : -kInfinity,
                           -kInfinity,
                           kLowest,
                           is_late ? 0 : kLowest,
                           key / 8,
                           at[2] == 1 ? std::nan("") : 0,
                           at[2] == keys - 1 ? std::nan("") : 0};
    return rows[at[1] % std::ssize(rows)];
  });
}

class Attention : public ::testing::TestWithParam<Case> {};

TEST_P(Attention, MatchesTheEvaluatorInBlocksOfKeys) {
  const auto& [name, cpu_name, after, is_open, is_half] = GetParam();
  Machine machine{name, resolve_target({.cpu = cpu_name}), cpu_name != "native"};
  skip_unless_it_runs(machine);
  CpuModel& cpu = machine.target.model;
  // So that a block has few keys.
  cpu.l2_bytes = 48 << 10;
  const PassSettings halves{.precision = DType::Float16,
                            .target = {.computes_in_halves = true, .converts_halves = true}};
  Random random;
  for (int64_t round = 0; round < rounds(is_open ? 1 : 3) && !HasFailure(); ++round) {
    const int64_t depth = random.pick({3, 8, 20});
    const int64_t width = random.pick({5, 16, 19});
    const int64_t queries = random.between(9, 40);
    const Ints lengths = is_open ? Ints{0, 1, 48, 49, 131, 300} : Ints{random.between(97, 300)};
    const Graph graph =
        attention(is_open ? Dim::named("n", 1, 40) : queries,
                  is_open ? Dim::named("m", 0, 300) : lengths[0], depth, width, after);
    const Program program = make_program(optimize(graph, is_half ? halves : PassSettings()));
    RandomPlans plans{random, cpu,
                      [&](const Workload& each) { return find_template("attention", each, cpu); },
                      round == 0};
    for (const int64_t keys : lengths) {
      const Tensor inputs[] = {random.tensor({kHeads, queries, depth}),
                               random.tensor({kHeads, keys, depth}),
                               random.tensor({kHeads, keys, width}), mask_of(queries, keys)};
      Tensor got;
      EXPECT_NO_THROW(got = run_compiled(program, inputs, machine, std::ref(plans))[0]);
      EXPECT_TRUE(is_close(got, evaluate_outputs(graph, inputs)[0], is_half ? 5e-3 : 1e-5))
          << keys << " keys: " << plans.tried;
    }
    ASSERT_THAT(plans.tried, ::testing::HasSubstr("attention"));
    if (round == 0)
      EXPECT_EQ(plans.tried.find("last_") != std::string::npos, after != After::Square);
  }
}

TEST(FewQueries, ShareOutTheBlocksOfALongCache) {
  Random random;
  for (const After after : {After::Nothing, After::ZeroForNan}) {
    const Machine machine{"native", resolve_target({.cpu = "native"}), false};
    const CpuModel& cpu = machine.target.model;
    const Graph graph = attention(9, Dim::named("m", 0, 1200), 20, 16, after);
    const Program program = make_program(optimize(graph));
    RandomPlans plans{random, cpu,
                      [&](const Workload& each) { return find_template("attention", each, cpu); },
                      true};
    for (const int64_t keys : {0, 5, 384, 385, 1200}) {
      const Tensor inputs[] = {random.tensor({kHeads, 9, 20}), random.tensor({kHeads, keys, 20}),
                               random.tensor({kHeads, keys, 16}), mask_of(9, keys)};
      EXPECT_TRUE(is_close(run_compiled(program, inputs, machine, std::ref(plans))[0],
                           evaluate_outputs(graph, inputs)[0], 1e-5))
          << keys << " keys";
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    , Attention,
    ::testing::Values(Case{"plain", "native"}, Case{"guarded", "native", After::ZeroForNan},
                      Case{"whole_rows", "native", After::Square},
                      Case{"open", "native", After::Nothing, true},
                      Case{"open_guarded_neon", "cortex-a72", After::ZeroForNan, true},
                      Case{"halves", "cortex-a76", After::ZeroForNan, false, true}),
    [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace nncc::testing
