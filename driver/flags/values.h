#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "codegen/target/target.h"
#include "frontends/import_options.h"

/// The small languages within flags. Each function throws a UsageError for text outside its own.
namespace nncc {

void parse_shape(const std::string& text, ImportOptions& options);
void parse_dim(const std::string& text, ImportOptions& options);
void parse_limit(const std::string& text, ImportOptions& options);
void parse_state(const std::string& text, ImportOptions& options);
void parse_binding(const std::string& text, ImportOptions& options);
void parse_image(const std::string& text, ImportOptions& options);
/// "1280x720", where a side may be a range. Gives the height first.
std::vector<SizeRange> parse_frame(const std::string& text);
/// For --mean and --std.
std::vector<double> parse_channel_values(std::string_view flag, const std::string& text);

/// "llvm", or "llvm -mcpu=... -mtriple=... -mattr=...", whose parts join `flags`.
void parse_target(const std::string& text, TargetFlags& flags);
/// "90", "90s", "2m" or "1.5h".
std::chrono::duration<double> parse_duration(const std::string& text);
/// "500M", "1.5G" or "0", in bytes.
int64_t parse_cache_size(const std::string& text);
double parse_tolerance(std::string_view flag, const std::string& text);

}  // namespace nncc
