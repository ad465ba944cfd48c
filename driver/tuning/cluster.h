#pragma once

#include "driver/tuning/outcome.h"

namespace nncc {

/// Hands the models to the Python package, which speaks to Dask, and logs the records that come
/// back.
void tune_on_cluster(const Options& options, TuningRun& run);

}  // namespace nncc
