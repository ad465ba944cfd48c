// The program that `tune` measures in. It has the library's thread pool and no model: nncc sends it
// code, weights and tables of calls, so that trying a schedule costs only its own bytes.

#include "devices/runner/server.h"
#include "runtime/executor.h"

namespace {

using namespace nncc::runner;
using namespace nncc::runtime;

template <typename T>
T* at(int64_t address) {
  return reinterpret_cast<T*>(static_cast<intptr_t>(address));  // NOLINT(performance-no-int-to-ptr)
}

/// Counts CPU time, so that being suspended is not taken for a hang. It also ends a hang that nncc
/// is no longer there to see. 0 lifts the limit.
void limit_time(int64_t seconds) {
  constexpr long kProfilingTimer = 2;
  const long interval_and_value[4] = {0, 0, static_cast<long>(seconds), 0};
  syscall(system::kSetTimer, kProfilingTimer, interval_and_value, nullptr);
}

char* map(size_t bytes, bool wants_huge_pages) {
  if (!wants_huge_pages) {
    constexpr long kNoHugePage = 15;
    char* const pages = system::map_pages(bytes);
    // A library's weights have small pages, as all files do.
    if (pages != nullptr) syscall(system::kMadvise, pages, bytes, kNoHugePage);
    return pages;
  }
  char* const pages = system::map_pages(bytes + kHugePageBytes);
  if (pages == nullptr) return nullptr;
  char* const start = system::align_up(pages, kHugePageBytes);
  system::ask_for_huge_pages(start, bytes);
  return start;
}

class Session {
 public:
  char* base(int64_t index) const { return index == 0 ? nullptr : executor_.bases[index]; }

  bool serve(const Request& request) {
    const auto [first, second, third] = request.arguments;
    switch (static_cast<Command>(request.command)) {
      case Command::Start:
        send(start(static_cast<int32_t>(first)) ? 1 : 0);
        return true;
      case Command::Map:
        send(static_cast<int64_t>(reinterpret_cast<uintptr_t>(map(first, second != 0))));
        return true;
      case Command::Unmap:
        system::unmap_pages(at<char>(first), second);
        return true;
      case Command::Seal: {
        constexpr long kRead = 1;
        constexpr long kReadExecute = 5;
        const long result = syscall(system::kMprotect, at<char>(first), static_cast<long>(second),
                                    third != 0 ? kReadExecute : kRead);
        send(result == 0 ? 1 : 0);
        return true;
      }
      case Command::Spoil:
        __builtin_memset(at<char>(first), 0xff, second);
        return true;
      case Command::Attach:
        executor_.bases = at<char*>(first);
        executor_.scratch = at<char>(second);
        executor_.scratch_bytes = third;
        return true;
      case Command::Execute:
        return execute(first, second);
      default:
        return false;
    }
  }

 private:
  bool start(int32_t threads) {
    // Without them, only the trials that use them fail.
    ask_for_tile_registers();
    executor_.threads = threads;
    executor_.slots = reinterpret_cast<Slot*>(system::map_pages(threads * kSlotBytes));
    if (executor_.slots == nullptr) return false;
    executor_.pool.set_up(Executor::work, &executor_, int64_t{kDefaultSpinMicroseconds} * 1000);
    for (int32_t i = 1; i < threads; ++i) {
      if (!executor_.pool.start(executor_.slots[i].helper, i)) return false;
    }
    return true;
  }

  bool execute(int64_t count, int64_t seconds) {
    const Array<Pass> array(count);
    Pass* const passes = array.data();
    if (passes == nullptr || !receive(passes, count * static_cast<int64_t>(sizeof(Pass))))
      return false;
    int64_t laps = 0;
    for (int64_t i = 0; i < count; ++i) laps += passes[i].is_timed * passes[i].count;
    Stopwatch watch(laps);
    if (!watch.is_ready()) return false;

    const KernelFloatScope float_scope;
    limit_time(seconds);
    for (int64_t i = 0; i < count; ++i) {
      watch.start();
      for (int64_t call = 0; call < passes[i].count; ++call) {
        executor_.execute(at<const Call>(passes[i].calls)[call]);
        if (passes[i].is_timed != 0) watch.lap();
      }
    }
    limit_time(0);
    watch.send_times();
    return true;
  }

  Executor executor_;
};

}  // namespace

extern "C" int serve_requests() {
  // Static, since helper threads use it until the process has ended.
  static Session session;
  return serve_until_end(session);
}
