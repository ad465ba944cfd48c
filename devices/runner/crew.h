#pragma once

#include "runtime/executor.h"

namespace nncc::runner {

/// Threads for a library's `parallel_for` that all get work, however few cores there are. Left to
/// itself, the first thread may finish a call before another has woken, and so hide their faults.
/// Here each waits with its first tasks in hand until the others have theirs.
class Crew {
 public:
  static constexpr int32_t kMostThreads = 16;

  bool start(int32_t threads) {
    // Threads that never spin never sit out a job either.
    pool_.set_up(work, this, /*spin_nanoseconds=*/0);
    dormitory_.open();
    if (threads > kMostThreads) return false;
    for (; threads_ < threads; ++threads_) {
      if (!pool_.start(members_[threads_].helper, threads_)) return false;
    }
    return true;
  }

  void stop() {
    pool_.stop();
    for (int32_t i = 1; i < threads_; ++i) pool_.join(members_[i].helper);
    pool_.tear_down();
    dormitory_.close();
  }

  /// The calls so far of which every thread has computed a part.
  int64_t calls_shared_by_all() const { return calls_shared_by_all_; }

  /// `pool` is a Crew of `count` threads.
  static void parallel_for(void* pool, int32_t /*count*/, nncc_task task, void* closure) {
    static_cast<Crew*>(pool)->share(task, *static_cast<runtime::Executor*>(closure));
  }

 private:
  struct Member {
    /// Stands in for the real call, with this Member in place of its operands.
    runtime::Call call;
    Crew* crew;
    bool has_begun;
    bool has_computed;
    runtime::Pool::Helper helper;
  };

  void share(nncc_task task, runtime::Executor& executor) {
    task_ = task;
    executor_ = &executor;
    call_ = executor.slots[0].call;
    intptr_t grains = 0;
    for (int32_t i = 0; i < threads_; ++i) {
      runtime::Slot& slot = executor.slots[i];
      Member& member = members_[i];
      grains += (slot.end_task - slot.next_task + call_->grain - 1) / call_->grain;
      member.crew = this;
      member.has_begun = member.has_computed = false;
      member.call = *call_;
      member.call.function = compute;
      member.call.operands = reinterpret_cast<const runtime::Address*>(&member);
      slot.call = &member.call;
    }
    awaited_ = static_cast<uint32_t>(grains < threads_ ? grains : threads_);
    arrived_ = 0;
    pool_.run();
    int32_t workers = 0;
    for (int32_t i = 0; i < threads_; ++i) {
      if (!members_[i].has_begun) task(&executor, i);
      workers += members_[i].has_computed ? 1 : 0;
    }
    calls_shared_by_all_ += workers == threads_ ? 1 : 0;
  }

  static void work(void* closure, int32_t thread) {
    Crew& crew = *static_cast<Crew*>(closure);
    crew.members_[thread].has_begun = true;
    crew.task_(crew.executor_, thread);
  }

  static void compute(char* const* bases, const runtime::Address* operands, char* scratch,
                      int32_t first_task, int32_t end_task, runtime::Bookmark* bookmark) {
    Member& member = *reinterpret_cast<Member*>(const_cast<runtime::Address*>(operands));
    Crew& crew = *member.crew;
    if (!member.has_computed) crew.wait_for_the_others();
    crew.call_->function(bases, crew.call_->operands, scratch, first_task, end_task, bookmark);
    member.has_computed = true;
  }

  void wait_for_the_others() {
    uint32_t arrived = __atomic_add_fetch(&arrived_, 1, __ATOMIC_SEQ_CST);
    if (arrived == awaited_) dormitory_.wake_all(&arrived_);
    for (; arrived < awaited_; arrived = __atomic_load_n(&arrived_, __ATOMIC_SEQ_CST))
      dormitory_.sleep_on(&arrived_, arrived);
  }

  runtime::Pool pool_;
  runtime::system::Dormitory dormitory_;
  Member members_[kMostThreads] = {};
  int32_t threads_ = 1;
  nncc_task task_ = nullptr;
  runtime::Executor* executor_ = nullptr;
  const runtime::Call* call_ = nullptr;
  uint32_t awaited_ = 0;
  uint32_t arrived_ = 0;
  int64_t calls_shared_by_all_ = 0;
};

}  // namespace nncc::runner
