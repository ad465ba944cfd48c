#pragma once

#include <stddef.h>
#include <stdint.h>

// Only kernel32, so that one library suits every C runtime. packaging/shared_library.cpp
// finds these by their "__imp_" symbols.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
[[gnu::dllimport]] int SwitchToThread();
[[gnu::dllimport]] int QueryPerformanceCounter(int64_t* count);
[[gnu::dllimport]] int QueryPerformanceFrequency(int64_t* frequency);
[[gnu::dllimport]] void* VirtualAlloc(void* address, size_t size, uint32_t type, uint32_t access);
[[gnu::dllimport]] int VirtualFree(void* address, size_t size, uint32_t type);
[[gnu::dllimport]] uintptr_t CreateThread(void* security, size_t stack, void* (*start)(void*),
                                          void* argument, uint32_t flags, uint32_t* id);
[[gnu::dllimport]] uint32_t WaitForSingleObject(uintptr_t handle, uint32_t milliseconds);
[[gnu::dllimport]] int CloseHandle(uintptr_t handle);
[[gnu::dllimport]] uintptr_t GetCurrentProcess();
[[gnu::dllimport]] int GetProcessAffinityMask(uintptr_t process, uint64_t* own, uint64_t* system);
[[gnu::dllimport]] uint32_t GetActiveProcessorCount(uint16_t group);
[[gnu::dllimport]] void AcquireSRWLockExclusive(void* lock);
[[gnu::dllimport]] void ReleaseSRWLockExclusive(void* lock);
[[gnu::dllimport]] int SleepConditionVariableSRW(void* condition, void* lock, uint32_t milliseconds,
                                                 uint32_t flags);
[[gnu::dllimport]] void WakeAllConditionVariable(void* condition);
}
// NOLINTEND(readability-identifier-naming)

namespace nncc::runtime::system {

constexpr uint32_t kForever = UINT32_MAX;

/// It is only ever compared, to notice a fork.
inline int64_t process_id() { return 0; }
inline void yield() { SwitchToThread(); }

inline int64_t now_in_nanoseconds() {
  constexpr int64_t kSecond = 1'000'000'000;
  int64_t count = 0;
  int64_t frequency = 1;
  QueryPerformanceCounter(&count);
  QueryPerformanceFrequency(&frequency);
  return count / frequency * kSecond + count % frequency * kSecond / frequency;
}

inline bool start_thread(uintptr_t& handle, void* (*start)(void*), void* argument) {
  handle = CreateThread(nullptr, 0, start, argument, 0, nullptr);
  return handle != 0;
}

inline void join_thread(uintptr_t handle) {
  WaitForSingleObject(handle, kForever);
  CloseHandle(handle);
}

/// On a condition variable: WaitOnAddress would have users link a further library.
class Dormitory {
 public:
  void open() {}
  void close() {}

  void sleep_on(const uint32_t* word, uint32_t expected) {
    AcquireSRWLockExclusive(&lock_);
    if (__atomic_load_n(word, __ATOMIC_SEQ_CST) == expected)
      SleepConditionVariableSRW(&condition_, &lock_, kForever, 0);
    ReleaseSRWLockExclusive(&lock_);
  }

  void wake_all(const uint32_t* /*word*/) {
    AcquireSRWLockExclusive(&lock_);
    WakeAllConditionVariable(&condition_);
    ReleaseSRWLockExclusive(&lock_);
  }

 private:
  uintptr_t lock_ = 0;
  uintptr_t condition_ = 0;
};

inline char* map_pages(size_t bytes) {
  constexpr uint32_t kReserveAndCommit = 0x3000;
  constexpr uint32_t kReadWrite = 4;
  return static_cast<char*>(VirtualAlloc(nullptr, bytes, kReserveAndCommit, kReadWrite));
}

inline void unmap_pages(void* start, size_t /*bytes*/) {
  constexpr uint32_t kRelease = 0x8000;
  VirtualFree(start, 0, kRelease);
}

/// They take a privilege that programs seldom have.
inline void ask_for_huge_pages(const char* /*start*/, size_t /*bytes*/) {}

inline int64_t usable_cpus() {
  constexpr uint16_t kAllGroups = 0xffff;
  uint64_t own = 0;
  uint64_t all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &own, &all);
  // A mask covers one group of up to 64, so it counts only where it restricts.
  const int64_t count =
      own != all ? __builtin_popcountll(own) : GetActiveProcessorCount(kAllGroups);
  return count > 0 ? count : 1;
}

inline int64_t preferred_threads() { return usable_cpus(); }
inline bool has_only_in_order_cores() { return false; }

}  // namespace nncc::runtime::system
