#pragma once

#include "driver/options.h"

namespace nncc {

/// Sets `platforms` and `target`, for the options' packaging.
void choose_targets(const TargetFlags& flags, Options& options);

void warn_of_ignored_attributes(const std::string& attributes, const Options& options);

/// Of several CPUs, makes `target` the one that the device would run. For a system that no device
/// has, all targets become those for Linux.
void choose_target_to_run(Options& options);

}  // namespace nncc
