#pragma once

#include "codegen/target.h"

namespace nncc {

constexpr std::string_view kTileFeature = "amx-int8";

/// The CPUs of an architecture that LLVM knows.
std::vector<std::string> cpu_names(Architecture architecture);

/// Sets the three fields on features, from the target's platform and CPU and from the flags.
void choose_features(Target& target, const TargetFlags& flags);

/// Leaves a feature out of the CPU check.
Target without_feature(Target target, std::string_view name);

}  // namespace nncc
