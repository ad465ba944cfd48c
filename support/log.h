#pragma once

#include <fmt/format.h>

#include <cstdint>

/// Lines for the user, on the standard error.
namespace nncc::logging {

enum class Level : uint8_t { Debug, Info, Warning, Error, Off };

/// The least level that is shown.
Level level();
void set_level(Level level);
inline bool shows(Level wanted) { return wanted >= level(); }

void write(Level level, fmt::string_view format, fmt::format_args arguments);

template <typename... Args>
void debug(fmt::format_string<const Args&...> format, const Args&... args) {
  write(Level::Debug, format.str, fmt::make_format_args(args...));
}

template <typename... Args>
void info(fmt::format_string<const Args&...> format, const Args&... args) {
  write(Level::Info, format.str, fmt::make_format_args(args...));
}

template <typename... Args>
void warn(fmt::format_string<const Args&...> format, const Args&... args) {
  write(Level::Warning, format.str, fmt::make_format_args(args...));
}

template <typename... Args>
void error(fmt::format_string<const Args&...> format, const Args&... args) {
  write(Level::Error, format.str, fmt::make_format_args(args...));
}

}  // namespace nncc::logging
