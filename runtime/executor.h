#pragma once

#include "runtime/interface.h"
#include "runtime/pool.h"

namespace nncc::runtime {

/// A thread's share of a call's tasks. Shares are contiguous, so that from layer to layer a core
/// keeps to the same rows; a thread that is done takes from the shares of others.
struct alignas(kLineBytes) Slot {
  const Call* call;
  intptr_t next_task;
  intptr_t end_task;
  alignas(kLineBytes) Pool::Helper helper;
};
static_assert(sizeof(Slot) == kSlotBytes);

/// Spreads the tasks of a call over threads.
struct Executor {
  char** bases = nullptr;
  Slot* slots = nullptr;
  char* scratch = nullptr;
  intptr_t scratch_bytes = 0;
  int32_t threads = 1;
  nncc_parallel_for parallel_for = nullptr;
  void* users_pool = nullptr;
  Pool pool;

  void execute(const Call& call) {
    if (threads == 1 || call.grain >= call.tasks) {
      Bookmark bookmark;
      return call.function(bases, call.operands, scratch, 0, static_cast<int32_t>(call.tasks),
                           &bookmark);
    }
    for (int32_t i = 0; i < threads; ++i) {
      slots[i].call = &call;
      slots[i].next_task = static_cast<intptr_t>(int64_t{call.tasks} * i / threads);
      slots[i].end_task = static_cast<intptr_t>(int64_t{call.tasks} * (i + 1) / threads);
    }
    if (parallel_for == nullptr) return pool.run();
    parallel_for(users_pool, threads, work_on_users_thread, this);
  }

  static void work(void* closure, int32_t thread) {
    const Executor& self = *static_cast<Executor*>(closure);
    const Call& call = *self.slots[thread].call;
    Bookmark bookmark;
    for (int32_t i = 0; i < self.threads; ++i) {
      Slot& slot = self.slots[(thread + i) % self.threads];
      for (intptr_t first = 0; (first = __atomic_fetch_add(&slot.next_task, call.grain,
                                                           __ATOMIC_RELAXED)) < slot.end_task;) {
        const intptr_t end =
            first + call.grain < slot.end_task ? first + call.grain : slot.end_task;
        call.function(self.bases, call.operands, self.scratch + thread * self.scratch_bytes,
                      static_cast<int32_t>(first), static_cast<int32_t>(end), &bookmark);
      }
    }
  }

  static void work_on_users_thread(void* closure, int32_t thread) {
    const KernelFloatScope float_scope;
    work(closure, thread);
  }
};

}  // namespace nncc::runtime
