#include "support/log.h"

#include <atomic>
#include <cstdio>
#include <string>

namespace nncc::logging {
namespace {

std::atomic<Level> least_shown = Level::Info;

}  // namespace

Level level() { return least_shown; }

void set_level(Level level) { least_shown = level; }

void write(Level level, fmt::string_view format, fmt::format_args arguments) {
  if (!shows(level)) return;
  // One call keeps a line whole among those of other processes, and a closed stream is no error.
  const std::string line = fmt::vformat(format, arguments) + '\n';
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace nncc::logging
