#pragma once

#include "driver/options.h"

namespace nncc {

/// Flags as they were typed, where Options holds something else.
struct RawFlags {
  TargetFlags target;
  std::string target_string = "llvm";
  std::vector<std::string> attributes;
  std::vector<std::string> shapes;
  std::vector<std::string> dims;
  std::vector<std::string> limits;
  std::vector<std::string> states;
  std::vector<std::string> bindings;
  std::vector<std::string> images;
  std::string mean;
  std::string deviation;
  std::string frame;
  std::string fit;
  std::string rotation;
  std::optional<int64_t> fill;
  std::string yuv_coding;
  std::vector<std::string> devices;
  std::string weights = "embedded";
  std::string packaging = "static";
  std::string goal = "speed";
  std::string weight_type = "float32";
  std::string precision = "float32";
  std::string max_error;
  std::string time;
  std::string cache_size;
  std::string relative_tolerance;
  std::string absolute_tolerance;
  bool verbose = false;
  bool quiet = false;
};

/// Completes `options`, but for its devices, and sets the level of logging.
void convert_flags(RawFlags& raw, Options& options);

/// For `build`: gives the library its default name, and checks that and the output folder.
void name_library(Options& options);

/// Comes last, since a remote device takes a while to answer. It may then name the target.
void connect_devices(RawFlags& raw, Options& options);

}  // namespace nncc
