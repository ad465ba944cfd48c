#pragma once

#include <stddef.h>

#include "runtime/system/pthreads.h"
#include "runtime/text.h"

extern "C" {
int getpid();
int sched_yield();
uint64_t clock_gettime_nsec_np(int clock);
void* mmap(void* address, size_t length, int protection, int flags, int file, int64_t offset);
int munmap(void* address, size_t length);
int sysctlbyname(const char* name, void* value, size_t* length, void* new_value, size_t new_length);
int pthread_sigmask(int how, const uint32_t* mask, uint32_t* previous);
int pthread_mutex_init(void* mutex, const void* attributes);
int pthread_mutex_destroy(void* mutex);
int pthread_mutex_lock(void* mutex);
int pthread_mutex_unlock(void* mutex);
int pthread_cond_init(void* condition, const void* attributes);
int pthread_cond_destroy(void* condition);
int pthread_cond_wait(void* condition, void* mutex);
int pthread_cond_broadcast(void* condition);
}

namespace nncc::runtime::system {

inline int64_t process_id() { return getpid(); }
inline void yield() { sched_yield(); }

inline int64_t now_in_nanoseconds() {
  constexpr int kUptimeRaw = 8;
  return static_cast<int64_t>(clock_gettime_nsec_np(kUptimeRaw));
}

inline uint64_t block_signals() {
  constexpr int kBlock = 1;
  // SIGILL, SIGTRAP, SIGEMT, SIGFPE, SIGBUS, SIGSEGV and SIGSYS.
  constexpr uint64_t kFaults = signal_bit(4) | signal_bit(5) | signal_bit(7) | signal_bit(8) |
                               signal_bit(10) | signal_bit(11) | signal_bit(12);
  const auto blocked = static_cast<uint32_t>(~kFaults);
  uint32_t previous = 0;
  pthread_sigmask(kBlock, &blocked, &previous);
  return previous;
}

inline void restore_signals(uint64_t mask) {
  constexpr int kSet = 3;
  const auto bits = static_cast<uint32_t>(mask);
  pthread_sigmask(kSet, &bits, nullptr);
}

/// On a condition variable: waiting on an address is private to Apple before iOS 17.4.
class Dormitory {
 public:
  void open() {
    owner_process_ = process_id();
    pthread_mutex_init(mutex_, nullptr);
    pthread_cond_init(condition_, nullptr);
  }

  void close() {
    if (!is_usable()) return;
    pthread_cond_destroy(condition_);
    pthread_mutex_destroy(mutex_);
  }

  void sleep_on(const uint32_t* word, uint32_t expected) {
    pthread_mutex_lock(mutex_);
    if (__atomic_load_n(word, __ATOMIC_SEQ_CST) == expected) pthread_cond_wait(condition_, mutex_);
    pthread_mutex_unlock(mutex_);
  }

  void wake_all(const uint32_t* /*word*/) {
    if (!is_usable()) return;
    pthread_mutex_lock(mutex_);
    pthread_cond_broadcast(condition_);
    pthread_mutex_unlock(mutex_);
  }

 private:
  /// After a fork, a thread that is gone may hold the mutex.
  bool is_usable() const { return process_id() == owner_process_; }

  int64_t owner_process_ = 0;
  uint64_t mutex_[8] = {};
  uint64_t condition_[6] = {};
};

inline char* map_pages(size_t bytes) {
  constexpr int kReadWrite = 3;
  constexpr int kPrivateAnonymous = 0x1002;
  void* const pages = mmap(nullptr, bytes, kReadWrite, kPrivateAnonymous, -1, 0);
  return reinterpret_cast<intptr_t>(pages) == -1 ? nullptr : static_cast<char*>(pages);
}

inline void unmap_pages(void* start, size_t bytes) { munmap(start, bytes); }
inline void ask_for_huge_pages(const char* /*start*/, size_t /*bytes*/) {}

/// 0 if the system has no such value.
inline int32_t system_value(const char* name) {
  int32_t value = 0;
  size_t length = sizeof(value);
  return sysctlbyname(name, &value, &length, nullptr, 0) == 0 ? value : 0;
}

/// Empty if the system has no such text.
template <size_t kCapacity>
void read_system_text(const char* name, char (&text)[kCapacity]) {
  size_t length = kCapacity - 1;
  text[sysctlbyname(name, text, &length, nullptr, 0) == 0 ? length : 0] = '\0';
}

/// macOS gives a thread these registers when it first uses one, so XCR0 does not tell.
inline bool saves_avx512_registers() {
  char release[32];
  read_system_text("kern.osrelease", release);
  const char* rest = release;
  const int64_t major = take_number(rest);
  const int64_t version = 100 * major + take_number(rest);
  // Darwin 19.6 to 21.2, which is macOS 10.15.6 to 12.1, can lose the mask registers in a signal.
  return system_value("hw.optional.avx512f") != 0 && (version < 1906 || version > 2102);
}

inline int64_t usable_cpus() {
  const int32_t count = system_value("hw.activecpu");
  return count > 0 ? count : 1;
}

/// All levels of cores but that of efficiency, since every layer would end by waiting for one of
/// those. Systems that do not name their levels have one fast level, which comes first.
inline int64_t preferred_threads() {
  int64_t count = 0;
  for (int64_t level = 0; level < system_value("hw.nperflevels"); ++level) {
    Text<48> key;
    const size_t stem = (key << "hw.perflevel" << level).length();
    char name[32];
    read_system_text((key << ".name").c_str(), name);
    if (level == 0 || (name[0] != '\0' && !starts_with(name, "Efficiency")))
      count += system_value((key.truncate(stem) << ".logicalcpu").c_str());
  }
  return count > 0 ? count : usable_cpus();
}

inline bool has_only_in_order_cores() { return false; }

}  // namespace nncc::runtime::system
