#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace nncc {

/// The model, the data or the device is at fault. The hint says what to do next.
class UserError : public std::runtime_error {
 public:
  explicit UserError(const std::string& message, std::string hint = {})
      : std::runtime_error(message), hint_(std::move(hint)) {}
  const std::string& hint() const { return hint_; }

 private:
  std::string hint_;
};

/// A flag is wrong whatever the model.
class UsageError : public UserError {
 public:
  using UserError::UserError;
};

/// A bug in nncc.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw UserError(fmt::format(format, std::forward<Args>(args)...));
}

/// Checks something that a user's input decides.
template <typename... Args>
void require(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) fail(format, std::forward<Args>(args)...);
}

[[noreturn]] inline void bug(std::string_view what,
                             std::source_location where = std::source_location::current()) {
  throw InternalError(fmt::format("{} ({}:{})", what, where.file_name(), where.line()));
}

/// Checks an invariant of nncc itself.
inline void ensure(bool condition, std::string_view what,
                   std::source_location where = std::source_location::current()) {
  if (!condition) bug(what, where);
}

/// Runs `action`, and puts `place` before the message of any UserError that it throws.
template <typename Action>
decltype(auto) in_context(std::string_view place, Action&& action) {
  try {
    return std::forward<Action>(action)();
  } catch (const UsageError&) {
    throw;
  } catch (const UserError& error) {
    throw UserError(fmt::format("{}: {}", place, error.what()), error.hint());
  }
}

}  // namespace nncc
