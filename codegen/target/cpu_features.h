#pragma once

#include <set>

#include "codegen/target/target.h"

namespace nncc {

constexpr std::string_view kTileFeature = "amx-int8";

/// The CPUs of an architecture that LLVM knows.
std::vector<std::string> cpu_names(Architecture architecture);

/// Sets the three fields on features, from the target's platform and CPU and from the flags.
void choose_features(Target& target, const TargetFlags& flags);

/// Those of -mattr's switches that the target's code does not follow.
std::vector<std::string> ignored_attributes(const Target& target, const std::string& attributes);

/// Of the features that kernels may use, those that these words of /proc/cpuinfo stand for.
std::set<std::string> features_reported_by(const std::set<std::string>& flags,
                                           Architecture architecture);

/// The -mattr that gives a target these features in place of its own. Empty if they are the same.
std::string attributes_toward(const std::set<std::string>& features, const Target& target);

/// Leaves a feature out of the CPU check.
Target without_feature(Target target, std::string_view name);

}  // namespace nncc
