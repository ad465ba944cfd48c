#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "support/error.h"

namespace nncc {

/// A bug, a crash or a hang in one of several jobs; or it needs more memory than there is.
class JobError : public InternalError {
 public:
  JobError(int64_t job, const std::string& message, bool was_killed = false)
      : InternalError(message), job_(job), was_killed_(was_killed) {}
  int64_t job() const { return job_; }
  bool was_killed() const { return was_killed_; }

 private:
  int64_t job_;
  bool was_killed_;
};

/// Runs `job(0)` to `job(count - 1)`, each in a forked process, at most `parallel` at a time, and
/// hands each result to `finished`. A process of its own gives a job the same start whatever ran
/// before it. A job that is killed from outside is done once more, with no other beside it. A job's
/// UserError is thrown here as it is, and so is a full disk; all else is a JobError.
void run_in_workers(int64_t count, int64_t parallel, const std::function<std::string(int64_t)>& job,
                    const std::function<void(int64_t, std::string)>& finished);

/// For a call of LLD or LLVM, which end their process if they cannot write a file.
void run_in_worker(const std::function<void()>& job);

/// A file for a job whose library writes only to paths. It is on no disk, which could be full, and
/// lasts as long as the worker.
std::string new_file_in_memory();

/// The CPUs that this process may run on.
int64_t usable_cpus();

}  // namespace nncc
