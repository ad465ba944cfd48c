#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace nncc {

/// Runs `job(0)` to `job(count - 1)`, each in a forked process, at most `parallel` at a time, and
/// hands each result to `finished`. A process of its own gives a job the same start whatever ran
/// before it, and turns a crash or a hang into an InternalError. What a job throws is thrown here.
void run_in_workers(int64_t count, int64_t parallel, const std::function<std::string(int64_t)>& job,
                    const std::function<void(int64_t, std::string)>& finished);

/// The CPUs that this process may run on.
int64_t usable_cpus();

}  // namespace nncc
