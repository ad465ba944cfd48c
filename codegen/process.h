#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <string_view>

namespace nncc {

/// A forked process and a two-way connection to it. It never outlives this object or nncc.
class ChildProcess {
 public:
  /// The child runs `body` with its end of the connection, and exits.
  explicit ChildProcess(const std::function<void(int connection)>& body);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  int connection() const { return connection_; }
  /// Waits for the end. Empty after exit status 0; otherwise says how it ended.
  std::string wait();

 private:
  pid_t process_ = -1;
  int connection_ = -1;
};

/// False if the other side has gone.
bool send_all(int connection, std::string_view bytes);

/// Fewer than `length` bytes only if the other side has gone.
std::string receive_up_to(int connection, size_t length);

}  // namespace nncc
