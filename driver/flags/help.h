#pragma once

#include <CLI/CLI.hpp>

#include "support/error.h"

/// Help, spellings and errors of the command line, where those of CLI11 do not suit.
namespace nncc {

/// Call it before adding commands, which inherit it.
void set_help_format(CLI::App& app);

/// LLVM's flags have one dash, which CLI11 does not allow for long names; and `help` is --help.
/// Refuses what CLI11 would silently take for something else.
std::vector<std::string> in_cli11_spelling(std::vector<std::string> arguments, const CLI::App& app);

/// After `app` has failed to parse: what is wrong, and what may have been meant.
UsageError explain(const CLI::ParseError& error, const CLI::App& app);

}  // namespace nncc
