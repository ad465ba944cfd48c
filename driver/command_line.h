#pragma once

#include <optional>

#include "driver/commands/commands.h"

namespace nncc {

struct Invocation {
  ExitStatus (*command)(const Options&);
  Options options;
};

/// Also sets the level of logging. Empty once --help or --version has been answered.
/// Throws a UsageError.
std::optional<Invocation> parse_command_line(std::vector<std::string> arguments);

}  // namespace nncc
