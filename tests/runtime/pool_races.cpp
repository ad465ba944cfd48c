// The thread pool under ThreadSanitizer. Kernels are machine code that it cannot see into, so plain
// C++ stands in for them: each task reads what other threads wrote in the call before.

// The C++ library would declare the threads that the runtime declares itself.
#include <stdio.h>  // NOLINT(modernize-deprecated-headers)

#include "runtime/executor.h"

namespace {

using namespace nncc::runtime;

constexpr int32_t kTasks = 64;
constexpr int32_t kRuns = 2000;

void add_one(char* const* bases, const Address* operands, char* scratch, int32_t first, int32_t end,
             Bookmark* /*bookmark*/) {
  auto* const target = reinterpret_cast<int32_t*>(bases[operands[0].base]);
  const auto* const source = reinterpret_cast<int32_t*>(bases[operands[1].base]);
  for (int32_t task = first; task < end; ++task) {
    *scratch = 1;
    target[task] = source[kTasks - 1 - task] + *scratch;
  }
}

/// Without spinning, helpers fall asleep between calls.
int32_t count_calls(int32_t threads, int64_t spin_nanoseconds) {
  constexpr int32_t kMost = 5;
  int32_t even[kTasks] = {};
  int32_t odd[kTasks] = {};
  char* bases[] = {reinterpret_cast<char*>(even), reinterpret_cast<char*>(odd)};
  Slot slots[kMost] = {};
  char scratch[kMost * kLineBytes] = {};
  Executor executor{bases, slots, scratch, kLineBytes, threads};
  executor.pool.set_up(Executor::work, &executor, spin_nanoseconds);
  for (int32_t i = 1; i < threads; ++i) {
    if (!executor.pool.start(slots[i].helper, i)) return -1;
  }
  const Address there[] = {{1, 0}, {0, 0}};
  const Address back[] = {{0, 0}, {1, 0}};
  const Call calls[] = {{add_one, there, kTasks, 1}, {add_one, back, kTasks, 3}};
  for (int32_t run = 0; run < kRuns; ++run) {
    for (const Call& call : calls) executor.execute(call);
  }
  executor.pool.stop();
  for (int32_t i = 1; i < threads; ++i) executor.pool.join(slots[i].helper);
  executor.pool.tear_down();
  return even[0];
}

void* count_beside(void* count) {
  *static_cast<int32_t*>(count) = count_calls(2, 0);
  return nullptr;
}

}  // namespace

int main() {
  int32_t beside = 0;
  uintptr_t other = 0;
  if (!system::start_thread(other, count_beside, &beside)) return 1;
  const int32_t crowded = count_calls(5, 50'000);
  system::join_thread(other);
  printf("%d %d %d", beside, crowded, count_calls(2, 500'000));
}
