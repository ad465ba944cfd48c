#pragma once

// All that the runtime needs of an operating system. Each of these headers declares the library
// functions that it calls, so that it compiles with no SDK, and defines the same few things in
// nncc::runtime::system.
#if defined(_WIN32)
#include "runtime/system/windows.h"
#elif defined(__APPLE__)
#include "runtime/system/apple.h"
#else
#include "runtime/system/linux.h"
#include "runtime/system/linux_cores.h"
#endif

namespace nncc::runtime::system {

inline char* align_up(char* address, uintptr_t alignment) {
  return address + (0 - reinterpret_cast<uintptr_t>(address)) % alignment;
}

}  // namespace nncc::runtime::system
