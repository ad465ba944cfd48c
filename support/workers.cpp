#include "support/workers.h"

#include <llvm/Support/ErrorHandling.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "support/integers.h"
#include "support/log.h"
#include "support/process.h"

namespace nncc {
namespace {

constexpr unsigned kSecondsPerJob = 600;

// The first byte of a worker's answer.
constexpr char kResult = 'r';
constexpr char kUserError = 'u';
constexpr char kBug = 'b';

constexpr const char* kHintForFullDisk = "make room in the output folder, or in TMPDIR";

std::string answer_of(const UserError& error) {
  return kUserError + (error.what() + ('\0' + error.hint()));
}

std::string answer_of(const std::function<std::string()>& job) {
  try {
    return kResult + job();
  } catch (const UserError& error) {
    return answer_of(error);
  } catch (const std::exception& error) {
    return kBug + std::string(error.what());
  }
}

[[noreturn]] void answer_fatal_error(void* connection, const char* reason, bool) {
  const bool is_of_a_file = std::string_view(reason).starts_with("IO failure");
  send_all(*static_cast<int*>(connection), is_of_a_file
                                               ? answer_of(UserError(reason, kHintForFullDisk))
                                               : kBug + std::string(reason));
  _exit(0);
}

void work(int connection, const std::function<std::string()>& job) {
  alarm(kSecondsPerJob);
  // Halide's LLVM would take the failed write for a bug.
  std::signal(SIGXFSZ, SIG_DFL);
  llvm::install_fatal_error_handler(answer_fatal_error, &connection);
  send_all(connection, answer_of(job));
}

/// Empty if the worker was killed, as the system does when memory runs out.
std::optional<std::string> collect(int64_t job, ChildProcess& worker) {
  const std::string answer = receive_up_to(worker.connection(), SIZE_MAX);
  const Ending ending = worker.wait();
  if (ending.signal == SIGKILL) return std::nullopt;
  if (ending.signal == SIGBUS)
    throw UserError("cannot write a mapped file, so its disk seems full", kHintForFullDisk);
  if (ending.signal == SIGXFSZ)
    throw UserError("cannot write a file: it exceeds the limit on file sizes", "raise ulimit -f");
  if (!ending.is_success() || answer.empty())
    throw JobError(job, "a worker process ended with " + to_string(ending));
  std::string content = answer.substr(1);
  if (answer[0] == kBug) throw JobError(job, content);
  if (answer[0] == kUserError) {
    const size_t end = content.find('\0');
    throw UserError(content.substr(0, end), content.substr(end + 1));
  }
  return content;
}

/// The job of a worker that has begun to answer, or has ended.
int64_t wait_for_answer(const std::map<int64_t, ChildProcess>& running) {
  std::vector<pollfd> connections;
  for (const auto& [index, worker] : running)
    connections.push_back({worker.connection(), POLLIN, 0});
  while (poll(connections.data(), connections.size(), -1) < 0)
    require(errno == EINTR, "cannot wait for the workers: {}", std::strerror(errno));
  const auto ready =
      std::ranges::find_if(connections, [](const pollfd& each) { return each.revents != 0; });
  return std::next(running.begin(), ready - connections.begin())->first;
}

}  // namespace

void run_in_workers(int64_t count, int64_t parallel, const std::function<std::string(int64_t)>& job,
                    const std::function<void(int64_t, std::string)>& finished) {
  const Ints all = iota(0, count);
  std::deque<int64_t> waiting(all.begin(), all.end());
  std::set<int64_t> killed;
  std::map<int64_t, ChildProcess> running;
  while (!waiting.empty() || !running.empty()) {
    for (; !waiting.empty() && std::ssize(running) < parallel; waiting.pop_front()) {
      const int64_t next = waiting.front();
      running.try_emplace(next,
                          [&](int connection) { work(connection, [&] { return job(next); }); });
    }
    const int64_t index = wait_for_answer(running);
    std::optional<std::string> result = collect(index, running.at(index));
    running.erase(index);
    if (result) {
      finished(index, std::move(*result));
      continue;
    }
    if (!killed.insert(index).second)
      throw JobError(index, "a worker process was killed twice", /*was_killed=*/true);
    logging::warn(
        "warning: a worker process was killed, perhaps for lack of memory; going on with one at a "
        "time");
    waiting.push_back(index);
    parallel = 1;
  }
}

void run_in_worker(const std::function<void()>& job) {
  const auto without_result = [&](int64_t) {
    job();
    return std::string();
  };
  run_in_workers(1, 1, without_result, [](int64_t, const std::string&) {});
}

std::string new_file_in_memory() {
  const int file = memfd_create("nncc", MFD_CLOEXEC);
  require(file >= 0, "cannot make a file in memory: {}", std::strerror(errno));
  return fmt::format("/proc/self/fd/{}", file);
}

int64_t usable_cpus() {
  cpu_set_t mask;
  return sched_getaffinity(0, sizeof(mask), &mask) == 0 ? CPU_COUNT(&mask) : 1;
}

}  // namespace nncc
