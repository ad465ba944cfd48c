#pragma once

#include <stddef.h>

#include "codegen/runtime/system/pthreads.h"

// These are the same in glibc, musl and Android. mmap is not: its offset varies in width.
extern "C" {
struct TimeSpec {
  long seconds;
  long nanoseconds;
};
long syscall(long number, ...);
int clock_gettime(int clock, TimeSpec* time);
unsigned long getauxval(unsigned long type);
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
  kArchControl = 158,
  kFutex = 202,
  kGetAffinity = 204,
  kClock = 228,
  kExitGroup = 231,
  kOpenAt = 257,
};
#elif defined(__aarch64__)
enum Syscall : uint8_t {
  kOpenAt = 56,
  kClose = 57,
  kRead = 63,
  kWrite = 64,
  kExitGroup = 94,
  kFutex = 98,
  kSetTimer = 103,
  kClock = 113,
  kGetAffinity = 123,
  kYield = 124,
  kGetPid = 172,
  kMunmap = 215,
  kMmap = 222,
  kMprotect = 226,
  kMadvise = 233,
};
#elif defined(__arm__)
enum Syscall : int16_t {
  kRead = 3,
  kWrite = 4,
  kClose = 6,
  kGetPid = 20,
  kMunmap = 91,
  kSetTimer = 104,
  kMprotect = 125,
  kYield = 158,
  kMmap = 192,
  kMadvise = 220,
  kFutex = 240,
  kGetAffinity = 242,
  kExitGroup = 248,
  kClock = 263,
  kOpenAt = 322,
};
#endif

inline int64_t process_id() { return syscall(kGetPid); }
inline void yield() { syscall(kYield); }

inline int64_t now_in_nanoseconds() {
  constexpr int kMonotonic = 1;
  TimeSpec time{};
  clock_gettime(kMonotonic, &time);
  return time.seconds * int64_t{1'000'000'000} + time.nanoseconds;
}

/// Where idle threads sleep.
struct Dormitory {
  static void open() {}
  static void close() {}

  /// May return early. Does not sleep unless `*word` is `expected`.
  static void sleep_on(const uint32_t* word, uint32_t expected) {
    constexpr long kWaitPrivate = 128;
    syscall(kFutex, word, kWaitPrivate, static_cast<long>(expected), nullptr);
  }

  static void wake_all(const uint32_t* word) {
    constexpr long kWakePrivate = 129;
    syscall(kFutex, word, kWakePrivate, long{INT32_MAX});
  }
};

/// Zeroed pages, or null.
inline char* map_pages(size_t bytes) {
  constexpr long kReadWrite = 3;
  constexpr long kPrivateAnonymous = 0x22;
  const long pages = syscall(kMmap, nullptr, bytes, kReadWrite, kPrivateAnonymous, -1L, 0L);
  return pages == -1 ? nullptr
                     : reinterpret_cast<char*>(pages);  // NOLINT(performance-no-int-to-ptr)
}

inline void unmap_pages(void* start, size_t bytes) { syscall(kMunmap, start, bytes); }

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

inline uintptr_t hardware_capabilities() {
  constexpr unsigned long kHwcap = 16;
  return getauxval(kHwcap);
}

/// Those in the affinity mask.
inline int64_t usable_cpus() {
  unsigned long mask[4096 / (8 * sizeof(long))] = {};
  if (syscall(kGetAffinity, 0L, sizeof(mask), mask) < 0) return 1;
  int64_t count = 0;
  for (const unsigned long word : mask) count += __builtin_popcountl(word);
  return count;
}

}  // namespace nncc::runtime::system
