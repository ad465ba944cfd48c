#include "schedules/fit_program.h"

namespace nncc {

Program fit_program(Program program, std::span<const CpuModel> cpus, Goal goal) {
  ration_weights(program, cpus, goal);
  // All CPUs run the same kernels, so those have to suit the smallest cache.
  if (program.joining == Joining::Any)
    join_pipelines(program, *std::ranges::min_element(cpus, {}, &CpuModel::cached_bytes));
  return program;
}

}  // namespace nncc
