#include "codegen/process.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "compiler/support/error.h"

namespace nncc {

ChildProcess::ChildProcess(const std::function<void(int)>& body) {
  int ends[2] = {-1, -1};
  const pid_t parent = getpid();
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) process_ = fork();
  if (process_ < 0) {
    const int reason = errno;
    for (const int end : ends) close(end);
    fail("cannot start a process: {}", std::strerror(reason));
  }
  if (process_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(ends[0]);
    try {
      if (getppid() == parent) body(ends[1]);
    } catch (...) {
      // Unwinding any further would run the parent's clean-ups.
      _exit(1);
    }
    _exit(0);
  }
  close(ends[1]);
  connection_ = ends[0];
}

ChildProcess::~ChildProcess() {
  close(connection_);
  if (process_ < 0) return;
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

std::string ChildProcess::wait() {
  int status = 0;
  while (process_ >= 0 && waitpid(process_, &status, 0) < 0 && errno == EINTR) {
  }
  process_ = -1;
  if (WIFSIGNALED(status))
    return fmt::format("signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
  return WEXITSTATUS(status) == 0 ? "" : fmt::format("exit status {}", WEXITSTATUS(status));
}

bool send_all(int connection, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = send(connection, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return true;
}

std::string receive_up_to(int connection, size_t length) {
  std::string bytes;
  for (char buffer[1U << 16U]; bytes.size() < length;) {
    const ssize_t count = read(connection, buffer, std::min(sizeof(buffer), length - bytes.size()));
    if (count == 0 || (count < 0 && errno != EINTR)) break;
    bytes.append(buffer, std::max<ssize_t>(count, 0));
  }
  return bytes;
}

}  // namespace nncc
