#pragma once

#include "schedules/plan.h"

/// The entry points that the table in templates.cpp is made of.
namespace nncc {

bool matmul_applies(const Workload& workload, const CpuModel& cpu);
bool direct_conv_applies(const Workload& workload, const CpuModel& cpu);
Plan plan_direct(const Workload& workload, const CpuModel& cpu, Chooser& chooser);
/// For a strip of a matmul of `all_rows`, whose strips all share what is packed at run time.
Plan plan_matmul_strip(const Workload& strip, const Dim& all_rows, const CpuModel& cpu,
                       Chooser& chooser);

bool narrow_conv_applies(const Workload& workload, const CpuModel& cpu);
Plan plan_narrow_conv(const Workload& workload, const CpuModel& cpu, Chooser& chooser);

bool winograd_applies(const Workload& workload, const CpuModel& cpu);
Plan plan_winograd(const Workload& workload, const CpuModel& cpu, Chooser& chooser);

bool dot_quads_applies(const Workload& workload, const CpuModel& cpu);
Plan plan_dot_quads(const Workload& workload, const CpuModel& cpu, Chooser& chooser);
bool dot_pairs_applies(const Workload& workload, const CpuModel& cpu);
Plan plan_dot_pairs(const Workload& workload, const CpuModel& cpu, Chooser& chooser);
bool wide_dot_pairs_applies(const Workload& workload, const CpuModel& cpu);
Plan plan_wide_dot_pairs(const Workload& workload, const CpuModel& cpu, Chooser& chooser);
bool widening_applies(const Workload& workload, const CpuModel& cpu);
Plan plan_widening(const Workload& workload, const CpuModel& cpu, Chooser& chooser);
bool dot_tiles_applies(const Workload& workload, const CpuModel& cpu);
Plan plan_dot_tiles(const Workload& workload, const CpuModel& cpu, Chooser& chooser);

bool block_matmul_applies(const Workload& workload, const CpuModel& cpu);
Plan plan_block_matmul(const Workload& workload, const CpuModel& cpu, Chooser& chooser);

bool depthwise_applies(const Workload& workload, const CpuModel& cpu);
bool sliding_conv_applies(const Workload& workload, const CpuModel& cpu);
bool pool_applies(const Workload& workload, const CpuModel& cpu);
Plan plan_sliding_window(const Workload& workload, const CpuModel& cpu, Chooser& chooser);

bool pixels_applies(const Workload& workload, const CpuModel& cpu);
Plan plan_pixels(const Workload& workload, const CpuModel& cpu, Chooser& chooser);

Plan plan_chain(const Workload& workload, const CpuModel& cpu, Chooser& chooser);
Plan plan_irregular(const Workload& workload, const CpuModel& cpu, Chooser& chooser);
Plan plan_generic(const Workload& workload, const CpuModel& cpu, Chooser& chooser);

}  // namespace nncc
