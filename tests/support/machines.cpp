#include "tests/support/machines.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "codegen/device/model_runner.h"
#include "codegen/kernels/compile.h"
#include "codegen/target/cpu_features.h"
#include "compiler/passes/pipeline.h"

namespace nncc::testing {

std::vector<Machine> machines() {
  const Target host = resolve_target({.cpu = "native"});
  const Machine avx2{"avx2", resolve_target({.cpu = "x86-64-v3"}), !host.has("avx2")};
  Machine avx512{"avx512", resolve_target({.cpu = "x86-64-v4"})};
  if (!host.has("avx512f")) {
    CpuModel wide = avx512.target.model;
    wide.halide_target = avx2.target.model.halide_target;
    avx512 = {avx512.name, avx2.target, avx2.is_emulated};
    avx512.target.model = wide;
  }
  return {{"sse2", resolve_target({.cpu = "x86-64"})},
          avx2,
          avx512,
          {"neon", resolve_target({.cpu = "cortex-a72"}), true},
          {"armv7", resolve_target({.cpu = "cortex-a7"}), true}};
}

std::vector<Machine> integer_machines() {
  std::vector<Machine> all = machines();
  CpuModel& wide = std::ranges::find(all, "avx512", &Machine::name)->target.model;
  wide.has_unsigned_dots = wide.has_tile_dots = true;
  all.push_back({"sdot", resolve_target({.cpu = "cortex-a76"}), true});
  const Target host = resolve_target({.cpu = "native"});
  if (host.model.has_unsigned_dots) all.push_back({"native", host});
  return all;
}

std::vector<Tensor> run_compiled(const Graph& graph, std::span<const Tensor> inputs,
                                 const Machine& machine, const PlanChooser& choose_plan) {
  const PlanChooser by_default = [&](const Workload& workload) {
    return default_plan(workload, machine.target.model);
  };
  Target target = machine.target;
  target.model.has_tile_dots = target.has(kTileFeature);
  const ScheduledProgram scheduled = schedule_program(make_program(optimize(graph)), target,
                                                      choose_plan ? choose_plan : by_default);
  static const TemporaryDirectory cache;
  Device device({machine.is_emulated ? DeviceAddress::Kind::Qemu : DeviceAddress::Kind::Local});
  // Each test is a process, and all of them link the same runners.
  const CacheOptions runners{NNCC_RUNNER_CACHE};
  ModelRunner runner(
      {scheduled, compile_routines(scheduled.routines, scheduled.target, {{cache.path()}}),
       runners},
      device);
  std::vector<Tensor> first;
  for (const auto& [threads, guards] :
       {std::pair(1, runner::Guards::After), std::pair(3, runner::Guards::Before)}) {
    runner.open(threads, guards);
    runner.set_inputs(inputs);
    for (int call = 0; call < 2; ++call) {
      runner.run();
      const std::vector<Tensor> outputs = runner.outputs();
      if (first.empty()) first = outputs;
      EXPECT_TRUE(std::ranges::equal(outputs, first, {}, &Tensor::bytes, &Tensor::bytes))
          << "call " << call << " on " << threads << " threads differs from the first";
    }
  }
  return first;
}

}  // namespace nncc::testing
