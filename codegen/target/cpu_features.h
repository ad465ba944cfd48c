#pragma once

#include <functional>
#include <set>

#include "codegen/target/target.h"

namespace nncc {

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

/// Without the features of those multiply units that have one of their own, and that are not used.
Target without_unused_features(Target target,
                               const std::function<bool(std::string_view feature)>& is_used);

}  // namespace nncc
