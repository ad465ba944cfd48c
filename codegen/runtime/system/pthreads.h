#pragma once

#include <stdint.h>

extern "C" {
int pthread_create(uintptr_t* thread, const void* attributes, void* (*start)(void*),
                   void* argument);
int pthread_join(uintptr_t thread, void** result);
}

namespace nncc::runtime::system {

inline bool start_thread(uintptr_t& handle, void* (*start)(void*), void* argument) {
  return pthread_create(&handle, nullptr, start, argument) == 0;
}

inline void join_thread(uintptr_t handle) { pthread_join(handle, nullptr); }

}  // namespace nncc::runtime::system
