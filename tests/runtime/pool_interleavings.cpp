// Runs the real thread pool through every interleaving of a caller and two helpers. Each atomic
// operation and each call of the system is a point where any thread may go next. Memory is
// sequentially consistent here; pool_races.cpp has ThreadSanitizer check the weaker orders.
//
// usage: pool_interleavings JOBS spin|sleep. Define CHECK_APPLE or CHECK_WINDOWS for their waits.

#include "tests/runtime/scheduler.h"

namespace {

using nncc::testing::Scheduler;

constexpr int kThreads = 3;

/// What the systems below know of a thread.
struct ThreadFacts {
  /// What it sleeps on, until it is woken.
  const void* awaited;
  /// The line of its last step, if that was a load, and what it saw there.
  int load_line;
  const uint32_t* loaded_word;
  uint32_t loaded_value;
  int clock_readings;
  bool has_woken_unasked;
  bool is_at_work;
  int jobs_joined;
};

/// All that threads share, so all that is put back to try another order.
struct World {
  alignas(64) char pool[512];
  ThreadFacts threads[kThreads];
  int lock_holders;
  int job;
  bool is_job_open;
};

int jobs = 0;
bool spins = false;
World world;
Scheduler<World, kThreads> scheduler(world);

ThreadFacts& self() { return world.threads[scheduler.current()]; }

void step(bool (*is_ready)(int thread) = nullptr) {
  self().load_line = 0;
  self().loaded_word = nullptr;
  self().loaded_value = 0;
  scheduler.pause(is_ready);
}

/// A loop that only loads learns nothing from a change in its middle that it would not from one
/// before its start, so it is a single step.
uint32_t load(const uint32_t* word, int line) {
  if (self().load_line != line) step();
  self().load_line = line;
  self().loaded_word = word;
  return self().loaded_value = *word;
}

uint32_t& to_change(uint32_t* word) {
  step();
  self().clock_readings = 0;
  return *word;
}

uint32_t subtract(uint32_t* word, uint32_t value) { return (to_change(word) -= value) + value; }

bool exchange_if_equal(uint32_t* word, uint32_t* expected, uint32_t desired) {
  const bool is_equal = to_change(word) == *expected;
  *expected = *word;
  if (is_equal) *word = desired;
  return is_equal;
}

/// The caller yields only while it waits for helpers, and would do so for ever if they stood still.
int yield_core() {
  if (scheduler.current() != 0) return 0;
  self().load_line = 0;
  scheduler.pause([](int thread) {
    return *world.threads[thread].loaded_word != world.threads[thread].loaded_value;
  });
  return 0;
}

/// The second reading tells whether a yield was slow. By the third, the time to spin is over.
int64_t read_seconds() {
  const int reading = ++self().clock_readings;
  return reading > 2 || (reading == 2 && scheduler.choose()) ? 2 : 1;
}

/// Once for each thread, it may also end for no reason. With spinning, that takes too long to try.
void sleep_until_woken(const void* address) {
  if (!spins && !self().has_woken_unasked && scheduler.choose()) {
    self().has_woken_unasked = true;
  } else {
    self().awaited = address;
  }
  step([](int thread) { return world.threads[thread].awaited == nullptr; });
}

int wake_all(const void* address) {
  step();
  for (ThreadFacts& thread : world.threads) {
    if (thread.awaited == address) thread.awaited = nullptr;
  }
  return 0;
}

[[maybe_unused]] int lock() {
  step([](int /*thread*/) { return world.lock_holders == 0; });
  return world.lock_holders++;
}

[[maybe_unused]] int unlock() { return --world.lock_holders; }

[[maybe_unused]] int wait_for_condition(const void* condition) {
  step();
  unlock();
  sleep_until_woken(condition);
  return lock();
}

int join(uintptr_t thread) {
  step(thread == 1 ? [](int /*thread*/) { return scheduler.has_ended(1); }
                   : [](int /*thread*/) { return scheduler.has_ended(2); });
  return 0;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming,
// bugprone-macro-parentheses)
#define __atomic_load_n(word, order) load(word, __LINE__)
#define __atomic_store_n(word, value, order) (to_change(word) = (value))
#define __atomic_or_fetch(word, value, order) (to_change(word) |= (value))
#define __atomic_and_fetch(word, value, order) (to_change(word) &= (value))
#define __atomic_fetch_sub(word, value, order) subtract(word, value)
#define __atomic_compare_exchange_n(word, expected, desired, ...) \
  exchange_if_equal(word, expected, desired)

// The runtime declares these itself, and here gets the ones below.
#define clock_gettime checked_clock_gettime
#define getpid checked_getpid
#define mmap checked_mmap
#define pthread_cond_broadcast checked_cond_broadcast
#define pthread_cond_destroy checked_cond_destroy
#define pthread_cond_init checked_cond_init
#define pthread_cond_wait checked_cond_wait
#define pthread_create checked_create
#define pthread_join checked_join
#define pthread_mutex_destroy checked_mutex_destroy
#define pthread_mutex_init checked_mutex_init
#define pthread_mutex_lock checked_mutex_lock
#define pthread_mutex_unlock checked_mutex_unlock
#define pthread_sigmask checked_sigmask
#define sched_yield checked_yield
#define syscall checked_syscall
#define __libc_current_sigrtmin checked_sigrtmin
#if defined(CHECK_APPLE)
#define __APPLE__
#elif defined(CHECK_WINDOWS)
#define _WIN32
#endif
#undef __linux__

#include "runtime/cpu.h"

// Resting would take longer than all else here, and the float mode is no part of a coroutine.
#define relax()
struct [[maybe_unused]] NoFloatScope {};
#define KernelFloatScope NoFloatScope
#include "runtime/pool.h"

extern "C" {
#if defined(_WIN32)

int SwitchToThread() { return yield_core(); }
int QueryPerformanceCounter(int64_t* count) { return static_cast<int>(*count = read_seconds()); }
int QueryPerformanceFrequency(int64_t* frequency) { return static_cast<int>(*frequency = 1); }
uintptr_t CreateThread(void*, size_t, void* (*start)(void*), void* argument, uint32_t, uint32_t*) {
  return scheduler.spawn(start, argument);
}
uint32_t WaitForSingleObject(uintptr_t thread, uint32_t) { return join(thread); }
int CloseHandle(uintptr_t) { return 1; }
void AcquireSRWLockExclusive(void*) { lock(); }
void ReleaseSRWLockExclusive(void*) { unlock(); }
int SleepConditionVariableSRW(void* condition, void*, uint32_t, uint32_t) {
  return wait_for_condition(condition);
}
void WakeAllConditionVariable(void* condition) { wake_all(condition); }

#else

int pthread_create(uintptr_t* thread, const void*, void* (*start)(void*), void* argument) {
  *thread = scheduler.spawn(start, argument);
  return 0;
}
int pthread_join(uintptr_t thread, void**) { return join(thread); }

#endif
#if defined(__APPLE__)

int getpid() { return 1; }
int sched_yield() { return yield_core(); }
uint64_t clock_gettime_nsec_np(int) { return read_seconds() * 1'000'000'000; }
int pthread_sigmask(int, const uint32_t*, uint32_t*) { return 0; }
int pthread_mutex_init(void*, const void*) { return 0; }
int pthread_mutex_destroy(void*) { return 0; }
int pthread_mutex_lock(void*) { return lock(); }
int pthread_mutex_unlock(void*) { return unlock(); }
int pthread_cond_init(void*, const void*) { return 0; }
int pthread_cond_destroy(void*) { return 0; }
int pthread_cond_wait(void* condition, void*) { return wait_for_condition(condition); }
int pthread_cond_broadcast(void* condition) { return wake_all(condition); }

#elif !defined(_WIN32)

int __libc_current_sigrtmin() { return 32; }

int clock_gettime(int /*clock*/, TimeSpec* time) {
  *time = {read_seconds(), 0};
  return 0;
}

long syscall(long number, ...) {
  if (number == nncc::runtime::system::kYield) return yield_core();
  if (number != nncc::runtime::system::kFutex) return 0;
  __builtin_va_list list;
  __builtin_va_start(list, number);
  const auto* const word = __builtin_va_arg(list, const uint32_t*);
  const bool waits = __builtin_va_arg(list, long) % 2 == 0;
  const auto expected = static_cast<uint32_t>(__builtin_va_arg(list, long));
  __builtin_va_end(list);
  if (!waits) return wake_all(word);
  step();
  if (*word == expected) sleep_until_woken(word);
  return 0;
}

#endif
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming,
// bugprone-macro-parentheses)

namespace {

using nncc::runtime::Pool;

bool have_all_joined(int /*thread*/) {
  return world.threads[1].jobs_joined == world.job && world.threads[2].jobs_joined == world.job;
}

/// Helpers that do not spin never sit out, so the last job waits for them: no wake-up may be lost.
void work(void* /*closure*/, int32_t thread) {
  ThreadFacts& facts = world.threads[thread];
  scheduler.require(thread == scheduler.current(), "a thread has another's number");
  scheduler.require(world.is_job_open, "a helper starts to work between two jobs");
  scheduler.require(facts.jobs_joined < world.job, "a thread joins a job twice");
  facts.jobs_joined = world.job;
  facts.is_at_work = true;
  step(thread == 0 && !spins && world.job == jobs ? have_all_joined : nullptr);
  facts.is_at_work = false;
}

void* call(void* /*argument*/) {
  static_assert(sizeof(Pool) <= sizeof(world.pool));
  static Pool::Helper helpers[kThreads];
  Pool& pool = *new (world.pool) Pool;
  pool.set_up(work, nullptr, spins ? 500'000 : 0);
  for (int32_t i = 1; i < kThreads; ++i) pool.start(helpers[i], i);
  while (world.job < jobs) {
    ++world.job;
    world.is_job_open = true;
    pool.run();
    world.is_job_open = false;
    for (const ThreadFacts& thread : world.threads)
      scheduler.require(!thread.is_at_work, "a job ends while a helper is at work");
  }
  pool.stop();
  for (int32_t i = 1; i < kThreads; ++i) pool.join(helpers[i]);
  pool.tear_down();
  return nullptr;
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  jobs = arguments[1][0] - '0';
  spins = std::string_view(arguments[2]) == "spin";
  std::printf("no fault in %zu states\n", scheduler.explore(call));
}
