#pragma once

#include "schedules/plan.h"

/// The entry points that the table in templates.cpp is made of.
namespace nncc {

/// With a multiply unit of `family`.
bool product_applies(std::string_view family, const Workload& workload, const CpuModel& cpu);
Plan plan_product(std::string_view family, const Workload& workload, const CpuModel& cpu,
                  Chooser& chooser);
/// Products of floats go by two names, as they have taps or not.
bool matmul_applies(const Workload& workload, const CpuModel& cpu);
bool direct_conv_applies(const Workload& workload, const CpuModel& cpu);
/// For a strip of a matmul of `all_rows`, whose strips all share what is packed at run time.
Plan plan_matmul_strip(const Workload& strip, const Dim& all_rows, const CpuModel& cpu,
                       Chooser& chooser);

bool chunked_product_applies(const Workload& workload, const CpuModel& cpu);
Plan plan_chunked_product(const Workload& workload, const CpuModel& cpu, Chooser& chooser);

bool narrow_conv_applies(const Workload& workload, const CpuModel& cpu);
Plan plan_narrow_conv(const Workload& workload, const CpuModel& cpu, Chooser& chooser);

bool winograd_applies(const Workload& workload, const CpuModel& cpu);
Plan plan_winograd(const Workload& workload, const CpuModel& cpu, Chooser& chooser);
/// It stores the original weights, and transforms them as it runs.
Plan plan_lean_winograd(const Workload& workload, const CpuModel& cpu, Chooser& chooser);

bool block_matmul_applies(const Workload& workload, const CpuModel& cpu);
Plan plan_block_matmul(const Workload& workload, const CpuModel& cpu, Chooser& chooser);

bool dot_blocks_applies(const Workload& workload, const CpuModel& cpu);
Plan plan_dot_blocks(const Workload& workload, const CpuModel& cpu, Chooser& chooser);

bool dot_rows_applies(const Workload& workload, const CpuModel& cpu);
Plan plan_dot_rows(const Workload& workload, const CpuModel& cpu, Chooser& chooser);
/// The same for one head. Memory is faster in two streams, so it can fetch the values beside the
/// keys. They are then one more operand, which is dense.
Plan plan_scores_of_few_rows(const Workload& workload, bool fetches_values, const CpuModel& cpu);

bool depthwise_applies(const Workload& workload, const CpuModel& cpu);
bool sliding_conv_applies(const Workload& workload, const CpuModel& cpu);
bool pool_applies(const Workload& workload, const CpuModel& cpu);
Plan plan_sliding_window(const Workload& workload, const CpuModel& cpu, Chooser& chooser);

bool pixels_applies(const Workload& workload, const CpuModel& cpu);
Plan plan_pixels(const Workload& workload, const CpuModel& cpu, Chooser& chooser);

bool frames_applies(const Workload& workload, const CpuModel& cpu);
Plan plan_frames(const Workload& workload, const CpuModel& cpu, Chooser& chooser);

Plan plan_pipeline(const Workload& workload, const CpuModel& cpu, Chooser& chooser);
Plan plan_attention(const Workload& workload, const CpuModel& cpu, Chooser& chooser);
Plan plan_irregular(const Workload& workload, const CpuModel& cpu, Chooser& chooser);
Plan plan_generic(const Workload& workload, const CpuModel& cpu, Chooser& chooser);

}  // namespace nncc
