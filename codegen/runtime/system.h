#pragma once

#include <stddef.h>
#include <stdint.h>

// All that the runtime needs of Linux and its C library, declared here so that it compiles for
// any target with no SDK.
extern "C" {
struct TimeSpec {
  long seconds;
  long nanoseconds;
};
long syscall(long number, ...);
void* mmap(void* address, size_t length, int protection, int flags, int file, long offset);
int munmap(void* address, size_t length);
int clock_gettime(int clock, TimeSpec* time);
unsigned long getauxval(unsigned long type);
int pthread_create(uintptr_t* thread, const void* attributes, void* (*start)(void*),
                   void* argument);
int pthread_join(uintptr_t thread, void** result);
}

namespace nncc::runtime::system {

#if defined(__x86_64__)
enum Syscall : int16_t {
  kRead = 0,
  kWrite = 1,
  kClose = 3,
  kMmap = 9,
  kMprotect = 10,
  kMunmap = 11,
  kYield = 24,
  kMadvise = 28,
  kSetTimer = 38,
  kGetPid = 39,
  kClone = 56,
  kExit = 60,
  kFutex = 202,
  kGetAffinity = 204,
  kClock = 228,
  kExitGroup = 231,
  kOpenAt = 257,
};
#elif defined(__aarch64__)
enum Syscall : int16_t {
  kOpenAt = 56,
  kClose = 57,
  kRead = 63,
  kWrite = 64,
  kExit = 93,
  kExitGroup = 94,
  kFutex = 98,
  kSetTimer = 103,
  kClock = 113,
  kGetAffinity = 123,
  kYield = 124,
  kGetPid = 172,
  kMunmap = 215,
  kClone = 220,
  kMmap = 222,
  kMprotect = 226,
  kMadvise = 233,
};
#endif

inline long process_id() { return syscall(kGetPid); }
inline void yield() { syscall(kYield); }

inline int64_t now_in_nanoseconds() {
  constexpr int kMonotonic = 1;
  TimeSpec time{};
  clock_gettime(kMonotonic, &time);
  return time.seconds * int64_t{1'000'000'000} + time.nanoseconds;
}

/// May return early. Does not sleep unless `*word` is `expected`.
inline void sleep_on(const uint32_t* word, uint32_t expected) {
  constexpr long kWaitPrivate = 128;
  syscall(kFutex, word, kWaitPrivate, static_cast<long>(expected), nullptr);
}

inline void wake_all(const uint32_t* word) {
  constexpr long kWakePrivate = 129;
  syscall(kFutex, word, kWakePrivate, long{INT32_MAX});
}

/// Zeroed pages, or null.
inline char* map_pages(size_t bytes) {
  constexpr int kReadWrite = 3;
  constexpr int kPrivateAnonymous = 0x22;
  void* const pages = mmap(nullptr, bytes, kReadWrite, kPrivateAnonymous, -1, 0);
  return reinterpret_cast<intptr_t>(pages) == -1 ? nullptr : static_cast<char*>(pages);
}

inline void ask_for_huge_pages(const char* start, size_t bytes) {
  constexpr long kHugePage = 14;
  syscall(kMadvise, start, bytes, kHugePage);
}

/// Reads the start of a file as a string, which is empty if there is no such file.
template <size_t kCapacity>
void read_text(const char* path, char (&text)[kCapacity]) {
  constexpr long kWorkingDirectory = -100;
  constexpr long kCloseOnExec = 02000000;
  const long file = syscall(kOpenAt, kWorkingDirectory, path, kCloseOnExec);
  const long length = file < 0 ? 0 : syscall(kRead, file, text, kCapacity - 1);
  text[length < 0 ? 0 : length] = '\0';
  if (file >= 0) syscall(kClose, file);
}

inline char* align_up(char* address, uintptr_t alignment) {
  return address + (0 - reinterpret_cast<uintptr_t>(address)) % alignment;
}

}  // namespace nncc::runtime::system
