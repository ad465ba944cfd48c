#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace nncc {

/// How a process ended: both are 0 after success.
struct Ending {
  int status = 0;
  int signal = 0;

  bool is_success() const { return status == 0 && signal == 0; }
};

std::string to_string(const Ending& ending);

/// The exit status for a program that could not be started, as shells have it.
constexpr int kCannotExecute = 126;

/// A forked process and a two-way connection to it. It never outlives this object or nncc.
class ChildProcess {
 public:
  /// The child runs `body` with its end of the connection, and exits.
  explicit ChildProcess(const std::function<void(int connection)>& body);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  /// A program whose standard input and output are the connection.
  static std::unique_ptr<ChildProcess> execute(std::vector<std::string> command);

  int connection() const { return connection_; }
  Ending wait();
  /// Ends the child's input, and gives it at most `patience` to close its output.
  void hang_up(std::chrono::milliseconds patience) const;

 private:
  pid_t process_ = -1;
  int connection_ = -1;
};

/// The first of `names` that is on the PATH. Otherwise a UserError says that `user` needs it.
std::string find_program(const std::vector<std::string>& names, std::string_view user,
                         const std::string& hint);

/// False if the other side has gone.
bool send_all(int connection, std::string_view bytes);

/// Fewer than `length` bytes only if the other side has gone.
std::string receive_up_to(int connection, size_t length);

}  // namespace nncc
