#include "support/process.h"

#include <llvm/Support/Program.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "support/error.h"

namespace nncc {

std::string to_string(const Ending& ending) {
  return ending.signal != 0 ? fmt::format("signal {} ({})", ending.signal, strsignal(ending.signal))
                            : fmt::format("exit status {}", ending.status);
}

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

std::unique_ptr<ChildProcess> ChildProcess::execute(std::vector<std::string> command) {
  std::vector<char*> args;
  for (std::string& word : command) args.push_back(word.data());
  args.push_back(nullptr);
  return std::make_unique<ChildProcess>([&](int connection) {
    dup2(connection, STDIN_FILENO);
    dup2(connection, STDOUT_FILENO);
    // nncc blocks the signals that it waits for, and a program would inherit that.
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    execv(args[0], args.data());
    _exit(kCannotExecute);
  });
}

Ending ChildProcess::wait() {
  int status = 0;
  while (process_ >= 0 && waitpid(process_, &status, 0) < 0 && errno == EINTR) {
  }
  process_ = -1;
  if (WIFSIGNALED(status)) return {.signal = WTERMSIG(status)};
  return {.status = WEXITSTATUS(status)};
}

void ChildProcess::hang_up(std::chrono::milliseconds patience) const {
  shutdown(connection_, SHUT_WR);
  pollfd end{connection_, POLLRDHUP, 0};
  poll(&end, 1, static_cast<int>(patience.count()));
}

std::string find_program(const std::vector<std::string>& names, std::string_view user,
                         const std::string& hint) {
  for (const std::string& name : names) {
    if (const auto path = llvm::sys::findProgramByName(name)) return *path;
  }
  throw UserError(fmt::format("{} needs {}, which is not on the PATH", user, names[0]), hint);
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
