#include "tests/common/machines.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "codegen/kernels/compile.h"
#include "codegen/target/resolve.h"
#include "compiler/passes/pipeline.h"
#include "devices/model_runner.h"
#include "tests/common/stand_ins.h"

namespace nncc::testing {
namespace {

constexpr int64_t kCrew = 3;

/// Runs the model, and counts the calls that had tasks enough for a whole crew.
int64_t run_and_count_large_calls(ModelRunner& runner, const ScheduledProgram& scheduled) {
  int64_t count = 0;
  runner.begin_run();
  while (const std::optional<KernelCall> call = runner.advance()) {
    for (const Phase& phase : scheduled.plan_of(call->kernel).phases) {
      if (phase.when.evaluate(call->sizes) == 0) continue;
      const int64_t enough = phase.tasks.is_constant() ? kCrew : runtime::kLeastSharedGrains;
      count += phase.tasks.evaluate(call->sizes) >= enough ? 1 : 0;
    }
  }
  return count;
}

}  // namespace

void skip_unless_it_runs(const Machine& machine) {
  try {
    if (machine.is_emulated) Device({DeviceAddress::Kind::Qemu}).check_can_start(machine.target);
  } catch (const UserError& error) {
    [&] { GTEST_SKIP() << error.what(); }();
    // GoogleTest takes this to mean that the outcome has been reported.
    throw ::testing::AssertionException({::testing::TestPartResult::kSkip, __FILE__, __LINE__, ""});
  }
}

std::vector<Machine> machines() {
  const Target host = resolve_target({.cpu = "native"});
  const Machine avx2{"avx2", resolve_target({.cpu = "x86-64-v3"}), !host.has("avx2")};
  Machine avx512{"avx512", resolve_target({.cpu = "x86-64-v4"})};
  if (!host.has("avx512f")) avx512 = {avx512.name, avx2_stand_in(avx512.target), avx2.is_emulated};
  return {{"sse2", resolve_target({.cpu = "x86-64"})},
          avx2,
          avx512,
          {"neon", resolve_target({.cpu = "cortex-a72"}), true},
          {"armv7", resolve_target({.cpu = "cortex-a7"}), true}};
}

std::vector<Machine> integer_machines() {
  std::vector<Machine> all = machines();
  CpuModel& wide = std::ranges::find(all, "avx512", &Machine::name)->target.model;
  wide.features.insert(wide.features.end(), {"avx512vnni", "amx-int8"});
  all.push_back({"sdot", resolve_target({.cpu = "cortex-a76"}), true});
  all.push_back({"i8mm", resolve_target({.cpu = "neoverse-v1"}), true});
  const Target host = resolve_target({.cpu = "native"});
  if (host.has("avx512vnni")) all.push_back({"native", host});
  return all;
}

std::vector<Tensor> run_compiled(const Graph& graph, std::span<const Tensor> inputs,
                                 const Machine& machine, const PlanChooser& choose_plan) {
  return run_compiled(make_program(optimize(graph)), inputs, machine, choose_plan);
}

std::vector<Tensor> run_compiled(Program program, std::span<const Tensor> inputs,
                                 const Machine& machine, const PlanChooser& choose_plan) {
  Device device({machine.is_emulated ? DeviceAddress::Kind::Qemu : DeviceAddress::Kind::Local});
  skip_unless_it_runs(machine);
  const PlanChooser by_default = [&](const Workload& workload) {
    return default_plan(workload, machine.target.model);
  };
  Target target = machine.target;
  // Plans for tiles then multiply in vectors.
  if (!target.has("amx-int8")) std::erase(target.model.features, "amx-int8");
  ScheduledProgram scheduled =
      schedule_program(std::move(program), target, choose_plan ? choose_plan : by_default);
  share_every_task(scheduled);
  static const TemporaryDirectory cache;
  // Each test is a process, and all of them link the same runners.
  const CacheOptions runners{NNCC_RUNNER_CACHE};
  ModelRunner runner(
      {scheduled, compile_routines(scheduled.routines, scheduled.target, {{cache.path()}}),
       runners},
      device);
  runner.open(1, runner::Guards::After);
  runner.set_inputs(inputs);
  runner.run();
  std::vector<Tensor> first = runner.outputs();
  const auto expect_the_same = [&](std::string_view run) {
    EXPECT_TRUE(std::ranges::equal(runner.outputs(), first, {}, &Tensor::bytes, &Tensor::bytes))
        << run << " differs from the first";
  };
  runner.run();
  expect_the_same("the second run on one thread");

  runner.open(kCrew, runner::Guards::Before, runner::Sharing::Crew);
  runner.set_inputs(inputs);
  const int64_t large_calls = run_and_count_large_calls(runner, scheduled);
  EXPECT_EQ(runner.calls_shared_by_all_threads(), large_calls);
  expect_the_same("the first run on three threads");
  runner.run();
  expect_the_same("the second run on three threads");
  return first;
}

}  // namespace nncc::testing
