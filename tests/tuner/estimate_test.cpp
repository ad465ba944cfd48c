#include "codegen/target/resolve.h"
#include "compiler/ir/builder.h"
#include "schedules/templates.h"
#include "tests/common/testing.h"
#include "tuner/estimate/memory_model.h"
#include "tuner/estimator.h"

namespace nncc::testing {
namespace {

using Access = MemoryModel::Access;
constexpr uint64_t kFirstAddress = uint64_t{1} << 30U;

/// The cycles for a line, in the last of `passes` over `lines` that are `stride` bytes apart.
double sweep(int64_t lines, int64_t stride, int passes, const CpuModel& cpu = {},
             Access kind = Access::Load) {
  MemoryModel memory(cpu, 1);
  double start = 0;
  for (int pass = 0; pass < passes; ++pass) {
    start = memory.now();
    for (int64_t line = 0; line < lines; ++line) {
      memory.access(kFirstAddress + line * stride, 32, kind);
      memory.compute(1);
    }
  }
  return (memory.now() - start) / static_cast<double>(lines);
}

TEST(MemoryModel, ChargesByWhereALineComesFrom) {
  EXPECT_NEAR(sweep(256, kCacheLine, 40), 1, 0.1);
  const double l2 = sweep(4096, kCacheLine, 20);
  const double l3 = sweep(16384, kCacheLine, 4);
  EXPECT_GT(l2, 1.2);
  EXPECT_GT(l3, l2 + 0.2);
  EXPECT_GT(sweep(16384, kCacheLine, 1), 3 * l3);
}

TEST(MemoryModel, SeesLinesThatCompeteForOneSet) {
  const CpuModel pi4 = resolve_target({.cpu = "pi4"}).model;
  constexpr int64_t kWayBytes = 16 << 10;
  EXPECT_NEAR(sweep(3, kWayBytes + kCacheLine, 9000, pi4), 1, 0.01);
  EXPECT_NEAR(sweep(3, kWayBytes, 9000, pi4), 1 + pi4.l1_fill_cycles, 0.01);
}

TEST(MemoryModel, SendsWhatLeavesTheL2OfABoardToMemory) {
  const CpuModel pi4 = resolve_target({.cpu = "pi4"}).model;
  const double read = kCacheLine / pi4.memory_bytes_per_cycle;
  EXPECT_NEAR(sweep(8192, kCacheLine, 3, pi4, Access::Store), 1, 0.01);
  EXPECT_NEAR(sweep(32768, kCacheLine, 3, pi4), read, 0.05 * read);
  EXPECT_NEAR(sweep(32768, kCacheLine, 3, pi4, Access::Store), kWriteCost * read, 0.05 * read);
}

class Estimates : public ::testing::TestWithParam<std::string> {};

TEST_P(Estimates, PutAMatmulNearThePeakAndOneAccumulatorFarBelow) {
  constexpr int64_t kRows = 96, kDepth = 128, kColumns = 96;
  Builder builder;
  const Value x = builder.input("x", {DType::Float32, to_shape({kRows, kDepth})});
  builder.output("y", builder.matmul(x, builder.constant(Random().tensor({kDepth, kColumns}))));
  const Target target = resolve_target({.cpu = GetParam()});
  const CpuModel& cpu = target.model;
  Estimator estimator(
      schedule_program(make_program(std::move(builder).finish()), target,
                       [&](const Workload& workload) { return default_plan(workload, cpu); }),
      1, 1);
  const Workload& workload = estimator.untuned().routines[0].workload;
  const Trial chain{0, make_plan(*competing_templates(workload, cpu)[0], workload, cpu,
                                 Chooser::replaying({{"rows", 1}, {"vectors", 1}}))};
  const Verdict verdict = estimator.compare(estimator.untuned().plans(), {&chain, 1}, 0)[0].value();

  const double peak_seconds =
      static_cast<double>(kRows * kDepth * kColumns) /
      (static_cast<double>(cpu.lanes(DType::Float32)) * cpu.fmas_per_cycle * cpu.hertz);
  EXPECT_GT(verdict.timing.holder, peak_seconds);
  EXPECT_LT(verdict.timing.holder, 1.7 * peak_seconds);
  EXPECT_GT(verdict.timing.challenger, 2 * verdict.timing.holder);
}

INSTANTIATE_TEST_SUITE_P(, Estimates,
                         ::testing::Values("cortex-a72", "cortex-a76", "znver3", "skylake-avx512"));

}  // namespace
}  // namespace nncc::testing
