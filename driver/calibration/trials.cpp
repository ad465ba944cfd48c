#include "driver/calibration/trials.h"

#include "codegen/kernels/compile.h"
#include "codegen/target/resolve.h"

namespace nncc {
namespace {

CompiledProgram compile_here(const Graph& graph, const std::optional<Target>& target,
                             Joining joining, const CompileSettings& settings) {
  const Target host = resolve_target({.cpu = "native"});
  const Target here = target ? stand_in_for(*target, host) : host;
  // Without a target only the values matter, and plain weights are quicker to pack.
  const Goal goal = target ? settings.goal : Goal::Size;
  CompiledProgram compiled{.cache = settings.cache};
  compiled.scheduled = schedule_program(
      make_program(graph, joining), here,
      [&](const Workload& workload) { return default_plan(workload, here.model, goal); });
  compiled.objects =
      compile_routines(compiled.scheduled.routines, here, {settings.cache, settings.jobs});
  return compiled;
}

}  // namespace

LocalTrial::LocalTrial(const Graph& graph, const std::optional<Target>& target, Joining joining,
                       const CompileSettings& settings)
    : compiled_(compile_here(graph, target, joining, settings)) {
  runner_.open(settings.jobs);
}

std::vector<Tensor> LocalTrial::run(
    std::span<const Tensor> inputs,
    const std::function<void(const Kernel&, const KernelCall&)>& observe) {
  runner_.set_inputs(inputs);
  runner_.begin_run();
  while (const std::optional<KernelCall> call = runner_.advance())
    observe(compiled_.scheduled.program.kernels[call->kernel], *call);
  return runner_.outputs();
}

}  // namespace nncc
