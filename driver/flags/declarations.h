#pragma once

#include <CLI/CLI.hpp>

#include "driver/flags/conversion.h"

/// Every flag, with its help. A parse fills `options`, or `raw` where a value has to be converted.
namespace nncc {

void add_target_flags(CLI::App& app, Options& options, RawFlags& raw);

// These include the model, and the flags of all commands that take one.
void add_build_flags(CLI::App& app, Options& options, RawFlags& raw);
void add_tune_flags(CLI::App& app, Options& options, RawFlags& raw);
void add_run_flags(CLI::App& app, Options& options, RawFlags& raw);
void add_bench_flags(CLI::App& app, Options& options, RawFlags& raw);
void add_inspect_flags(CLI::App& app, Options& options, RawFlags& raw);
void add_verify_flags(CLI::App& app, Options& options, RawFlags& raw);

void add_log_reading_flags(CLI::App& app, Options& options, RawFlags& raw);
void add_log_writing_flags(CLI::App& app, Options& options, RawFlags& raw);

}  // namespace nncc
