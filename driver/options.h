#pragma once

#include <optional>
#include <string>
#include <vector>

#include "codegen/device/device.h"
#include "frontends/import_options.h"
#include "schedules/templates.h"

namespace nncc {

/// Two tensors agree if |got - expected| <= absolute + relative * |expected| everywhere.
struct Tolerance {
  double relative = 1e-3;
  /// If absent, a small fraction of the expected tensor's largest magnitude.
  std::optional<double> absolute;
};

/// The command line, checked and converted.
struct Options {
  Path model;
  ImportOptions import;
  Target target;
  Goal goal = Goal::Speed;
  Device device = Device::Local;
  /// 0 for all that the device offers.
  int64_t threads = 0;
  std::vector<std::string> dumps;
  Path cache_folder;
  int64_t jobs = 1;

  Path output_folder = "nncc-out";
  std::string name;
  std::vector<std::string> feeds;
  Path save;
  Path expect;
  Tolerance tolerance;
  bool profile = false;
  bool json = false;
};

}  // namespace nncc
