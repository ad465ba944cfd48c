#pragma once

#include <span>

#include "schedules/plan.h"

/// How the phases of a pipeline's links run together.
namespace nncc {

/// Whether its phases can be stages, apart from those that prepare weights.
bool has_stages(const Plan& link);
/// Whether the stages of `reader` can follow those of `writer`.
bool feeds(const Plan& writer, const Plan& reader);

/// Gives `stages` their bands and their windows. Asks for "slack" with the number of their last
/// link: how many times the rows that a window keeps it has room for, so that it seldom slides.
Phase join_stages(std::vector<Stage> stages, const Workload& pipeline, std::span<const Plan> links,
                  int64_t strips, const CpuModel& cpu, Chooser& chooser);

}  // namespace nncc
