#pragma once

#include <stdint.h>

extern "C" {
int pthread_create(uintptr_t* thread, const void* attributes, void* (*start)(void*),
                   void* argument);
int pthread_join(uintptr_t thread, void** result);
}

namespace nncc::runtime::system {

constexpr uint64_t signal_bit(uint32_t number) { return uint64_t{1} << (number - 1); }

/// Adds to this thread's mask all signals that are the program's to handle, and returns the mask as
/// it was. A fault is not among them: if it were blocked, it would bypass the program's handler.
inline uint64_t block_signals();
inline void restore_signals(uint64_t mask);

/// The thread inherits the mask, so there is no moment at which it could take a signal.
inline bool start_thread(uintptr_t& handle, void* (*start)(void*), void* argument) {
  const uint64_t callers_mask = block_signals();
  const bool has_started = pthread_create(&handle, nullptr, start, argument) == 0;
  restore_signals(callers_mask);
  return has_started;
}

inline void join_thread(uintptr_t handle) { pthread_join(handle, nullptr); }

}  // namespace nncc::runtime::system
