#pragma once

#include <Halide.h>

#include "schedules/machine/cpu_model.h"

namespace nncc {

/// Starts the name of a buffer of 256 bytes, from which loads pick by data.
constexpr std::string_view kTablePrefix = "table";

/// Turns those loads of a lowered pipeline into shuffles of the table, where the CPU has them.
Halide::Internal::Stmt look_up_in_registers(const Halide::Internal::Stmt& body,
                                            const CpuModel& cpu);

}  // namespace nncc
