#pragma once

#include <string>
#include <vector>

#include "codegen/kernels/cache.h"
#include "compiler/passes/settings.h"
#include "packaging/library.h"
#include "schedules/fit_program.h"
#include "schedules/templates.h"

namespace nncc {

/// The inputs of one run, in call order and with the state.
using Sample = std::vector<Tensor>;

/// They are read one at a time, so any number fits in memory.
struct Samples {
  int64_t count = 0;
  std::function<Sample(int64_t)> read;
  /// Of all their values, if they have been read for that.
  std::string digest;
};

/// The bound on the error of int8 where the user gives none.
constexpr double kDefaultByteError = 0.07;

/// Sample inputs, on which narrow types must work.
struct Calibration {
  std::function<Samples(const Graph&)> open_samples;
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
  WeightType weight_type = WeightType::Float32;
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
