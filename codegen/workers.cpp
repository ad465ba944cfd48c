#include "codegen/workers.h"

#include <poll.h>
#include <sched.h>
#include <unistd.h>

#include <map>
#include <memory>
#include <vector>

#include "codegen/process.h"

namespace nncc {
namespace {

constexpr unsigned kSecondsPerJob = 600;

// The first byte of a worker's answer.
constexpr char kResult = 'r';
constexpr char kUserError = 'u';
constexpr char kBug = 'b';

std::string answer_of(const std::function<std::string()>& job) {
  try {
    return kResult + job();
  } catch (const UserError& error) {
    return kUserError + (error.what() + ('\0' + error.hint()));
  } catch (const std::exception& error) {
    return kBug + std::string(error.what());
  }
}

std::string collect(int64_t job, ChildProcess& worker) {
  const std::string answer = receive_up_to(worker.connection(), SIZE_MAX);
  const Ending ending = worker.wait();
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

}  // namespace

void run_in_workers(int64_t count, int64_t parallel, const std::function<std::string(int64_t)>& job,
                    const std::function<void(int64_t, std::string)>& finished) {
  std::map<int64_t, ChildProcess> running;
  for (int64_t next = 0; next < count || !running.empty();) {
    for (; next < count && std::ssize(running) < parallel; ++next) {
      running.try_emplace(next, [&](int connection) {
        alarm(kSecondsPerJob);
        send_all(connection, answer_of([&] { return job(next); }));
      });
    }
    std::vector<pollfd> connections;
    for (const auto& [index, worker] : running)
      connections.push_back({worker.connection(), POLLIN, 0});
    poll(connections.data(), connections.size(), -1);
    auto worker = running.begin();
    for (const pollfd& connection : connections) {
      if (connection.revents != 0) finished(worker->first, collect(worker->first, worker->second));
      worker = connection.revents != 0 ? running.erase(worker) : std::next(worker);
    }
  }
}

int64_t usable_cpus() {
  cpu_set_t mask;
  return sched_getaffinity(0, sizeof(mask), &mask) == 0 ? CPU_COUNT(&mask) : 1;
}

}  // namespace nncc
