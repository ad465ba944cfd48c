// The functions that LLVM may call from any code, a kernel's included.

#include "runtime/system.h"

extern "C" {

void* memset(void* target, int value, size_t length) {
  for (size_t i = 0; i < length; ++i) static_cast<char*>(target)[i] = static_cast<char>(value);
  return target;
}

void* memcpy(void* __restrict target, const void* __restrict source, size_t length) {
  for (size_t i = 0; i < length; ++i)
    static_cast<char*>(target)[i] = static_cast<const char*>(source)[i];
  return target;
}

}  // extern "C"
