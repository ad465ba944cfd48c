#pragma once

#include <span>

#include "compiler/program/program.h"
#include "schedules/machine/cpu_model.h"

/// What is decided for a whole program, before its kernels get their plans.
namespace nncc {

enum class Goal : uint8_t { Speed, Size };

/// Lets those kernels enlarge their weights that gain most for each byte, for as long as all
/// weights stay within twice their size. For size, none may.
void ration_weights(Program& program, std::span<const CpuModel> cpus, Goal goal);

/// Joins neighbouring kernels into row pipelines, wherever that is expected to save time.
void join_pipelines(Program& program, const CpuModel& cpu);

/// Both, for the CPUs of one library.
Program fit_program(Program program, std::span<const CpuModel> cpus, Goal goal);

}  // namespace nncc
