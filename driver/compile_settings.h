#pragma once

#include <string>
#include <vector>

#include "codegen/kernels/cache.h"
#include "packaging/library.h"
#include "schedules/fit_program.h"
#include "schedules/templates.h"

namespace nncc {

/// Sample inputs, on which narrow types must work.
struct Calibration {
  /// Reads them for a graph: each in call order, with the state.
  std::function<std::vector<std::vector<Tensor>>(const Graph&)> read_samples;
  /// Of each output's RMS, what its RMS error may be.
  std::optional<double> max_error;
};

struct LogSettings {
  std::vector<Path> files;
  /// The count whose records apply.
  int64_t threads = 1;
  /// The highest count that has records goes before `threads`.
  bool prefers_most_threads = false;
  /// A heavy kernel without a record is an error.
  bool are_required = false;
};

/// All that the way from an imported graph to machine code depends on.
struct CompileSettings {
  /// What messages call the model.
  std::string title;
  /// The CPUs of each library.
  std::vector<std::vector<Target>> platforms;
  Goal goal = Goal::Speed;
  DType weight_type = DType::Float32;
  DType precision = DType::Float32;
  std::optional<Calibration> calibration;
  WeightsHome weights = WeightsHome::Embedded;
  LogSettings logs;
  /// The forms to print on the way; see dumps.h.
  std::vector<std::string> dumps;
  CacheOptions cache;
  int64_t jobs = 1;
};

}  // namespace nncc
