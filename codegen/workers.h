#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "compiler/support/error.h"

namespace nncc {

/// A bug, a crash or a hang in one of several jobs.
class JobError : public InternalError {
 public:
  JobError(int64_t job, const std::string& message) : InternalError(message), job_(job) {}
  int64_t job() const { return job_; }

 private:
  int64_t job_;
};

/// Runs `job(0)` to `job(count - 1)`, each in a forked process, at most `parallel` at a time, and
/// hands each result to `finished`. A process of its own gives a job the same start whatever ran
/// before it. A job's UserError is thrown here as it is, and any other failure as a JobError.
void run_in_workers(int64_t count, int64_t parallel, const std::function<std::string(int64_t)>& job,
                    const std::function<void(int64_t, std::string)>& finished);

/// The CPUs that this process may run on.
int64_t usable_cpus();

}  // namespace nncc
