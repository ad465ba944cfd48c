#pragma once

#include "driver/tuning/outcome.h"

namespace nncc {

/// Throws a UserError unless the options' devices can time code for their target.
void check_devices(const Options& options, int64_t threads);
/// False if the target names a CPU that exists, and the device has another.
bool suits_device(const Options& options);

/// On this machine or the options' devices, one model after the other.
void tune_locally(const Options& options, TuningRun& run);

}  // namespace nncc
