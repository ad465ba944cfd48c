#pragma once

#include "codegen/scheduled_program.h"
#include "driver/feeds.h"

namespace nncc {

/// One of the models that a command tunes.
struct ModelToTune {
  Options options;
  FedModel fed;
  ScheduledProgram untuned;
  /// The routines whose workloads no earlier model has, each with how much of the whole budget it
  /// deserves. Every model counts alike, and within it each routine by its estimated time.
  std::map<int64_t, double> shares;
};

/// Among several models, a flag that names something in a model is for those that have it.
std::vector<ModelToTune> import_portfolio(const Options& options);

}  // namespace nncc
