#pragma once

#include "codegen/target/target.h"

namespace nncc {

/// These throw a UsageError for flags that name no supported target.
Target resolve_target(const TargetFlags& flags);
/// For a list of CPUs, separated by commas. The most capable comes first.
std::vector<Target> resolve_targets(const TargetFlags& flags);
bool is_cpu_of(Architecture architecture, const std::string& cpu);

/// The plans and the roundings of `target`, in instructions that `host` can run.
Target stand_in_for(const Target& target, const Target& host);

}  // namespace nncc
