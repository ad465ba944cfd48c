#pragma once

#include "runtime/cpu.h"

namespace nncc::runtime {

/// Threads that help the caller with one job at a time. The caller never waits for a thread that
/// has not joined the job, so one that is asleep, starved or lost in a fork only costs its share.
class Pool {
 public:
  using Work = void (*)(void* closure, int32_t thread);

  struct Helper {
    Pool* pool;
    int32_t index;
    uintptr_t handle;
  };

  void set_up(Work work, void* closure, int64_t spin_nanoseconds) {
    work_ = work;
    closure_ = closure;
    spin_nanoseconds_ = spin_nanoseconds;
    owner_process_ = system::process_id();
    dormitory_.open();
  }

  bool start(Helper& helper, int32_t index) {
    helper = {this, index, 0};
    return system::start_thread(helper.handle, serve, &helper);
  }

  /// Runs the work as thread 0, beside any helpers that come in time.
  void run() {
    job_ += kOneJob;
    __atomic_store_n(&state_, job_ | kOpen, __ATOMIC_SEQ_CST);
    wake_sleepers();
    work_(closure_, 0);
    uint32_t state = __atomic_and_fetch(&state_, ~kOpen, __ATOMIC_ACQUIRE);
    for (uint32_t spins = 1; state != job_; state = __atomic_load_n(&state_, __ATOMIC_ACQUIRE)) {
      relax();
      if (++spins % kSpinsPerYield == 0) system::yield();
    }
  }

  void stop() {
    __atomic_store_n(&state_, kStopping, __ATOMIC_SEQ_CST);
    wake_sleepers();
  }

  void join(const Helper& helper) const {
    if (system::process_id() == owner_process_) system::join_thread(helper.handle);
  }

  /// Once all helpers are joined.
  void tear_down() { dormitory_.close(); }

 private:
  // The state is the job's number, these flags, and the count of helpers at work.
  static constexpr uint32_t kOpen = 2 * kMostThreads;
  static constexpr uint32_t kStopping = 2 * kOpen;
  static constexpr uint32_t kOneJob = 2 * kStopping;
  /// The lowest bit of the count of wake-ups.
  static constexpr uint32_t kHasSleepers = 1;
  /// Yielding now and then lets a thread with work have the core, if there are too few.
  static constexpr uint32_t kSpinsPerYield = 256;
  /// A yield that takes this long has run another thread.
  static constexpr int64_t kSharedCoreNanoseconds = 100'000;

  static uint32_t job_of(uint32_t state) { return state & ~(kOneJob - 1); }

  static bool needs_attention(uint32_t state, uint32_t last_job) {
    return (state & kStopping) != 0 || ((state & kOpen) != 0 && job_of(state) != last_job);
  }

  /// Adding one clears kHasSleepers and counts the wake-up. So a helper that is about to sleep
  /// finds the word changed, even if another helper has set the flag again meanwhile.
  void wake_sleepers() {
    const uint32_t wake_ups = __atomic_load_n(&wake_ups_, __ATOMIC_SEQ_CST);
    if ((wake_ups & kHasSleepers) == 0) return;
    __atomic_store_n(&wake_ups_, wake_ups + 1, __ATOMIC_SEQ_CST);
    dormitory_.wake_all(&wake_ups_);
  }

  uint32_t wait_for_state(uint32_t last_job) {
    int64_t idle_since = 0;
    for (uint32_t spins = 1;; ++spins) {
      const uint32_t state = __atomic_load_n(&state_, __ATOMIC_RELAXED);
      if (needs_attention(state, last_job)) return state;
      relax();
      if (spins % kSpinsPerYield != 0) continue;
      const int64_t now = system::now_in_nanoseconds();
      if (idle_since == 0) idle_since = now;
      if (now - idle_since < spin_nanoseconds_) {
        system::yield();
        if (system::now_in_nanoseconds() - now < kSharedCoreNanoseconds) continue;
        // Another thread has this core. The system is slow to move a thread that keeps running, and
        // wakes one on an idle core, so this one sits out the current job.
        last_job = job_of(__atomic_load_n(&state_, __ATOMIC_RELAXED));
      }
      const uint32_t wake_ups = __atomic_or_fetch(&wake_ups_, kHasSleepers, __ATOMIC_SEQ_CST);
      if (!needs_attention(__atomic_load_n(&state_, __ATOMIC_SEQ_CST), last_job))
        dormitory_.sleep_on(&wake_ups_, wake_ups);
      idle_since = 0;
    }
  }

  static void* serve(void* argument) {
    const Helper& helper = *static_cast<Helper*>(argument);
    Pool& pool = *helper.pool;
    const int32_t index = helper.index;
    const KernelFloatScope float_scope;
    for (uint32_t last_job = 0;;) {
      uint32_t state = pool.wait_for_state(last_job);
      if ((state & kStopping) != 0) return nullptr;
      if (!__atomic_compare_exchange_n(&pool.state_, &state, state + 1, false, __ATOMIC_ACQUIRE,
                                       __ATOMIC_RELAXED))
        continue;
      last_job = job_of(state);
      pool.work_(pool.closure_, index);
      __atomic_fetch_sub(&pool.state_, 1, __ATOMIC_RELEASE);
    }
  }

  Work work_ = nullptr;
  void* closure_ = nullptr;
  int64_t spin_nanoseconds_ = 0;
  int64_t owner_process_ = 0;
  system::Dormitory dormitory_;
  uint32_t wake_ups_ = 0;
  alignas(kLineBytes) uint32_t state_ = 0;
  uint32_t job_ = 0;
};

}  // namespace nncc::runtime
