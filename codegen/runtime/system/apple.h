#pragma once

#include <stddef.h>

#include "codegen/runtime/system/pthreads.h"

extern "C" {
int getpid();
int sched_yield();
uint64_t clock_gettime_nsec_np(int clock);
void* mmap(void* address, size_t length, int protection, int flags, int file, int64_t offset);
int munmap(void* address, size_t length);
int sysctlbyname(const char* name, void* value, size_t* length, void* new_value, size_t new_length);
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

inline int64_t usable_cpus() {
  const int32_t count = system_value("hw.activecpu");
  return count > 0 ? count : 1;
}

/// The performance cores, since every layer would end by waiting for an efficiency core.
inline int64_t preferred_threads() {
  const int32_t count = system_value("hw.perflevel0.logicalcpu");
  return count > 0 ? count : usable_cpus();
}

}  // namespace nncc::runtime::system
