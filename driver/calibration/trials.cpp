#include "driver/calibration/trials.h"

#include "codegen/kernels/compile.h"
#include "codegen/target/resolve.h"
#include "schedules/templates.h"

namespace nncc {
namespace {

CompiledProgram compile_here(const Graph& graph, const std::optional<Target>& target,
                             Joining joining, const CompileSettings& settings) {
  const Target host = resolve_target({.cpu = "native"});
  const Target here = target ? stand_in_for(*target, host) : host;
  Program program = make_program(graph, joining);
  // Without a target only the values matter, and plain weights are quicker to pack. There are no
  // pipelines, since each layer's result is looked at.
  ration_weights(program, {&here.model, 1}, target ? settings.goal : Goal::Size);
  CompiledProgram compiled{.cache = settings.cache};
  compiled.scheduled = schedule_program(std::move(program), here, [&](const Workload& workload) {
    return default_plan(workload, here.model);
  });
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
