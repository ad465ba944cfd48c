#pragma once

#include "devices/runner/protocol.h"
#include "runtime/system.h"

/// What the two runners share.
namespace nncc::runner {

namespace system = runtime::system;

inline bool transfer(system::Syscall call, long file, const void* data, int64_t length) {
  for (int64_t done = 0; done < length;) {
    const long count = syscall(call, file, static_cast<const char*>(data) + done,
                               static_cast<long>(length - done));
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

inline bool receive(void* data, int64_t length) { return transfer(system::kRead, 0, data, length); }
inline void send(const void* data, int64_t length) { transfer(system::kWrite, 1, data, length); }
inline void send(int64_t number) { send(&number, sizeof(number)); }

/// Zeroed pages, for the length of a scope.
template <typename T>
class Array {
 public:
  explicit Array(int64_t count)
      : bytes_((count + 1) * sizeof(T)),
        elements_(reinterpret_cast<T*>(system::map_pages(bytes_))) {}
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array() { system::unmap_pages(elements_, bytes_); }

  /// Null if there was no memory.
  T* data() const { return elements_; }

 private:
  size_t bytes_;
  T* elements_;
};

/// Keeps its times until the end, so that nncc does not wake up in the middle of a measurement.
class Stopwatch {
 public:
  explicit Stopwatch(int64_t laps) : times_(laps) {
    // No page fault may fall into a lap.
    if (is_ready()) __builtin_memset(times_.data(), 0, laps * sizeof(int64_t));
  }

  bool is_ready() const { return times_.data() != nullptr; }
  void start() { last_ = system::now_in_nanoseconds(); }
  void lap() {
    const int64_t now = system::now_in_nanoseconds();
    times_.data()[laps_++] = now - last_;
    last_ = now;
  }
  void send_times() const { send(times_.data(), laps_ * static_cast<int64_t>(sizeof(int64_t))); }

 private:
  Array<int64_t> times_;
  int64_t laps_ = 0;
  int64_t last_ = 0;
};

/// Times a chain of additions, which follows the clock and nothing else. The fastest of many
/// has met no interrupt.
inline int64_t measure_pace() {
  constexpr int kSamples = 50;
  int64_t least = INT64_MAX;
  for (int sample = 0; sample < kSamples; ++sample) {
    const int64_t start = system::now_in_nanoseconds();
    uint32_t value = 3;
    uint32_t term = 5;
    __asm__ volatile("" : "+r"(term));
#pragma unroll 16
    for (int step = 0; step < kPaceCycles; ++step) {
      value += term;
      __asm__ volatile("" : "+r"(value));
    }
    const int64_t time = system::now_in_nanoseconds() - start;
    if (time < least) least = time;
  }
  return least;
}

/// A session has `base(index)`, and `serve(request)` for its own commands. Returns an exit status.
template <typename Session>
int serve_until_end(Session& session) {
  for (Request request; receive(&request, sizeof(request));) {
    const auto [base, offset, length] = request.arguments;
    switch (static_cast<Command>(request.command)) {
      case Command::Write:
        if (!receive(session.base(base) + offset, length)) return 1;
        break;
      case Command::Read:
        send(session.base(base) + offset, length);
        break;
      case Command::Pace:
        send(measure_pace());
        break;
      default:
        if (!session.serve(request)) return 1;
    }
  }
  return 0;
}

}  // namespace nncc::runner
