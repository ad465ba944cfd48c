#pragma once

#include <stddef.h>

#include "runtime/system/pthreads.h"
#include "runtime/text.h"

// These are the same in glibc, musl and Android. mmap is not: its offset varies in width.
extern "C" {
struct TimeSpec {
  long seconds;
  long nanoseconds;
};
long syscall(long number, ...);
int clock_gettime(int clock, TimeSpec* time);
unsigned long getauxval(unsigned long type);
/// What SIGRTMIN stands for.
int __libc_current_sigrtmin();  // NOLINT(bugprone-reserved-identifier,
                                // readability-identifier-naming)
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
  kSignalMask = 14,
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
  kSignalMask = 135,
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
  kSignalMask = 175,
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

/// By the system call, since 32-bit Android's sigset_t has no room for the real-time signals.
inline uint64_t block_signals() {
  // SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV and SIGSYS.
  uint64_t spared = signal_bit(4) | signal_bit(5) | signal_bit(7) | signal_bit(8) | signal_bit(11) |
                    signal_bit(31);
  // The C library's own. setuid, for one, waits until every thread has taken one of them.
  spared |= signal_bit(__libc_current_sigrtmin()) - signal_bit(32);
  constexpr long kBlock = 0;
  const uint64_t blocked = ~spared;
  uint64_t previous = 0;
  syscall(kSignalMask, kBlock, &blocked, &previous, sizeof(blocked));
  return previous;
}

inline void restore_signals(uint64_t mask) {
  constexpr long kSet = 2;
  syscall(kSignalMask, kSet, &mask, nullptr, sizeof(mask));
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

/// Negative if there is no such file.
inline long open_to_read(const char* path) {
  constexpr long kWorkingDirectory = -100;
  constexpr long kCloseOnExec = 02000000;
  return syscall(kOpenAt, kWorkingDirectory, path, kCloseOnExec);
}

/// Reads the start of a file as a string, which is empty if there is no such file.
template <size_t kCapacity>
void read_text(const char* path, char (&text)[kCapacity]) {
  const long file = open_to_read(path);
  const long length = file < 0 ? 0 : syscall(kRead, file, text, kCapacity - 1);
  text[length < 0 ? 0 : length] = '\0';
  if (file >= 0) syscall(kClose, file);
}

/// Gives `take` the start of each line, in a file of any length.
template <typename Take>
void for_each_line(const char* path, const Take& take) {
  const long file = open_to_read(path);
  if (file < 0) return;
  Text<64> line;
  char block[2048];
  for (long length = 0; (length = syscall(kRead, file, block, sizeof(block))) > 0;) {
    for (long i = 0; i < length; ++i) {
      if (block[i] != '\n') {
        line << block[i];
        continue;
      }
      take(line.c_str());
      line.truncate(0);
    }
  }
  syscall(kClose, file);
}

inline uintptr_t hardware_capabilities() {
  constexpr unsigned long kHwcap = 16;
  return getauxval(kHwcap);
}

inline uintptr_t more_hardware_capabilities() {
  constexpr unsigned long kHwcap2 = 26;
  return getauxval(kHwcap2);
}

/// The CPUs that this thread may run on.
class Affinity {
 public:
  static constexpr uint32_t kMostCpus = 4096;

  Affinity() {
    if (syscall(kGetAffinity, 0L, sizeof(mask_), mask_) < 0) mask_[0] = 1;
  }

  bool has(uint32_t cpu) const {
    return cpu < kMostCpus && (mask_[cpu / kWordBits] >> cpu % kWordBits & 1U) != 0;
  }

  int64_t count() const {
    int64_t sum = 0;
    for (const unsigned long word : mask_) sum += __builtin_popcountl(word);
    return sum;
  }

 private:
  static constexpr uint32_t kWordBits = 8 * sizeof(long);

  unsigned long mask_[kMostCpus / kWordBits] = {};
};

inline int64_t usable_cpus() { return Affinity().count(); }

}  // namespace nncc::runtime::system
