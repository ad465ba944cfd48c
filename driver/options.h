#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "compiler/passes/settings.h"
#include "compiler/types/compare.h"
#include "devices/device.h"
#include "driver/compile_settings.h"
#include "frontends/model.h"
#include "packaging/package.h"

namespace nncc {

constexpr std::string_view kDefaultLog = "nncc-tuning.jsonl";

/// The command line, checked and converted.
struct Options {
  /// As typed.
  std::vector<std::string> arguments;
  /// As typed. Only `tune` takes more than one.
  std::vector<Path> models;
  /// The file to import, which `with_model` sets: one of those, or its export.
  Path model;
  std::shared_ptr<TemporaryDirectory> export_folder;
  bool trusts_model = false;
  std::vector<std::string> examples;
  ImportOptions import;
  /// The CPUs of each library. Only an XCFramework has more than one library.
  std::vector<std::vector<Target>> platforms;
  /// The one of those that a command runs or describes.
  Target target;
  WeightsHome weights = WeightsHome::Embedded;
  /// That --bind or an export has read.
  std::vector<Path> other_sources;

  /// If a remote device has named the target, the flags that would.
  std::string devices_flags;
  Goal goal = Goal::Speed;
  /// For the weights of layers that wait for memory.
  WeightType weight_type = WeightType::Float32;
  DType precision = DType::Float32;
  /// Sample inputs, and the error that they may show.
  Path calibration;
  std::optional<double> max_error;
  /// Never empty. Only `tune` takes more than one.
  std::vector<std::shared_ptr<Device>> devices;
  /// 0 for all that the device offers.
  int64_t threads = 0;
  /// Without `threads`, take the records of the highest count, since the code will run elsewhere.
  bool is_for_shipping = false;
  std::vector<std::string> dumps;
  CacheOptions cache;
  int64_t jobs = 1;
  /// As named; if there are none, the default log is read unless `ignores_logs`.
  std::vector<Path> tuning_logs;
  bool ignores_logs = false;
  bool requires_tuning = false;

  // Each of the rest is for only some of the commands.
  Path output_folder = "nncc-out";
  std::string name;
  Packaging packaging = Packaging::Static;
  Path depfile;
  std::vector<std::string> feeds;
  /// The model takes a photo's channels as blue, green, red.
  /// Of the boxes that `run` shows.
  double least_score = 0.25;
  /// The Python package is going to load the library that `build` makes.
  bool is_loaded_here = false;
  Path labels;
  uint64_t seed = 0;
  Path save;
  Path expect;
  Tolerance tolerance;
  bool profile = false;
  bool json = false;
  bool dot = false;
  Path report;
  std::optional<std::chrono::duration<double>> tuning_time;
  std::optional<int64_t> tuning_trials;
  bool estimates = false;
  /// The address of a Dask scheduler, whose workers resolve `target_flags` for themselves.
  std::string cluster;
  TargetFlags target_flags;
  /// On such a worker, the routines to search for.
  Ints share;
  /// Where `log merge` and `log prune` write; empty for the standard output.
  Path new_log;

  std::string title() const { return title_of(model, import); }
  Device& device() const { return *devices.front(); }
  /// Those that are named, or else the default one if it is there.
  std::vector<Path> logs_to_read() const;
  LogSettings log_settings() const;
  CompileSettings compile_settings() const;
};

}  // namespace nncc
