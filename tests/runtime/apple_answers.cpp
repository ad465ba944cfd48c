// What the runtime makes of Apple's sysctl. Each argument is NAME=VALUE, for a value that it has.

#include <cstdio>
#include <cstdlib>
#include <cstring>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
#undef __linux__
#define __APPLE__
#define pthread_create unused_create
#define pthread_join unused_join
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

#include "runtime/cpu.h"

namespace {
char** answers = nullptr;
}

int sysctlbyname(const char* name, void* value, size_t* length, void* /*new_value*/,
                 size_t /*new_length*/) {
  for (char** answer = answers; *answer != nullptr; ++answer) {
    const size_t name_length = std::strlen(name);
    if (std::strncmp(*answer, name, name_length) != 0 || (*answer)[name_length] != '=') continue;
    const char* const text = *answer + name_length + 1;
    char* end = nullptr;
    const auto number = static_cast<int32_t>(std::strtol(text, &end, 10));
    const size_t bytes = *end == '\0' ? sizeof(number) : std::strlen(text) + 1;
    if (bytes > *length) return -1;
    std::memcpy(value, *end == '\0' ? static_cast<const void*>(&number) : text, bytes);
    *length = bytes;
    return 0;
  }
  return -1;
}

int main(int /*count*/, char** arguments) {
  using namespace nncc::runtime;
  answers = arguments + 1;
  uintptr_t words[kCpuWords] = {};
  read_cpu_words(words);
#if defined(__aarch64__)
  std::printf("dotprod=%d i8mm=%d", static_cast<int>((words[kArmHwcap] & kAArch64DotProduct) != 0),
              static_cast<int>((words[kArmHwcap2] & kAArch64IntegerMatrices) != 0));
#else
  std::printf("%d threads, AVX-512 state %x", static_cast<int>(system::preferred_threads()),
              static_cast<unsigned>(words[kX86SavedState] & 0xe0U));
#endif
}
