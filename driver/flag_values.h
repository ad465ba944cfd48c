#pragma once

#include <string>
#include <vector>

#include "codegen/device/device.h"
#include "frontends/import_options.h"

/// The small languages within flags. Each function throws a UsageError for text outside its own.
namespace nncc {

void parse_shape(const std::string& text, ImportOptions& options);
void parse_dim(const std::string& text, ImportOptions& options);
void parse_binding(const std::string& text, ImportOptions& options);

/// "llvm", or "llvm -mcpu=... -mtriple=... -mattr=...", whose parts join `flags`.
void parse_target(const std::string& text, TargetFlags& flags);
Device parse_device(const std::string& text);

}  // namespace nncc
