// The few C library functions that a generated library needs, on bare system calls. With them a
// runner is a static program that needs no toolchain to link, and no library on the device.

#include "runtime/system.h"

using namespace nncc::runtime;

extern "C" {
int serve_requests();
long raw_syscall(long number, long a, long b, long c, long d, long e, long f);
/// The new thread calls `start(argument)` on `stack`, and exits. The kernel then clears `*alive`.
long raw_clone(long flags, char* stack, uint32_t* alive, void* (*start)(void*), void* argument);
}

#if defined(__x86_64__)
__asm__(R"(
  .text
  .globl _start
_start:
  mov %rsp, %rdi
  and $-16, %rsp
  call start_program
raw_syscall:
  mov %rdi, %rax
  mov %rsi, %rdi
  mov %rdx, %rsi
  mov %rcx, %rdx
  mov %r8, %r10
  mov %r9, %r8
  mov 8(%rsp), %r9
  syscall
  ret
raw_clone:
  mov %rcx, %r9
  mov %rdx, %r10
  mov $56, %eax
  syscall
  test %rax, %rax
  jz 1f
  ret
1:
  mov %r8, %rdi
  call *%r9
  xor %edi, %edi
  mov $60, %eax
  syscall
)");
#elif defined(__aarch64__)
__asm__(R"(
  .text
  .globl _start
_start:
  mov x0, sp
  bl start_program
raw_syscall:
  mov x8, x0
  mov x0, x1
  mov x1, x2
  mov x2, x3
  mov x3, x4
  mov x4, x5
  mov x5, x6
  svc 0
  ret
raw_clone:
  mov x9, x3
  mov x10, x4
  mov x4, x2
  mov x8, 220
  svc 0
  cbz x0, 1f
  ret
1:
  mov x0, x10
  blr x9
  mov x0, 0
  mov x8, 93
  svc 0
)");
#elif defined(__arm__)
__asm__(R"(
  .text
  .arm
  .globl _start
  .type _start, %function
  .type raw_syscall, %function
  .type raw_clone, %function
_start:
  mov r0, sp
  bl start_program
raw_syscall:
  mov ip, sp
  push {r4, r5, r7, lr}
  mov r7, r0
  mov r0, r1
  mov r1, r2
  mov r2, r3
  ldm ip, {r3, r4, r5}
  svc 0
  pop {r4, r5, r7, pc}
raw_clone:
  push {r4, r5, r6, r7}
  mov r5, r3
  ldr r6, [sp, 16]
  mov r4, r2
  mov r7, 120
  svc 0
  cmp r0, 0
  popne {r4, r5, r6, r7}
  bxne lr
  mov r0, r6
  blx r5
  mov r0, 0
  mov r7, 1
  svc 0
)");
#endif

namespace {

const unsigned long* auxiliary_vector = nullptr;

}  // namespace

extern "C" {

/// The stack holds the argument count, the arguments, the environment and the auxiliary vector.
void start_program(const unsigned long* stack) {
  const unsigned long* entry = stack + stack[0] + 2;
  while (*entry != 0) ++entry;
  auxiliary_vector = entry + 1;
  syscall(system::kExitGroup, long{serve_requests()});
}

long syscall(long number, ...) {
  __builtin_va_list list;
  __builtin_va_start(list, number);
  long args[6];
  for (long& arg : args) arg = __builtin_va_arg(list, long);
  __builtin_va_end(list);
  const long result = raw_syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
  return result < 0 && result > -4096 ? -1 : result;
}

unsigned long getauxval(unsigned long type) {
  for (const unsigned long* entry = auxiliary_vector; entry[0] != 0; entry += 2) {
    if (entry[0] == type) return entry[1];
  }
  return 0;
}

/// This library keeps no signals for itself.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
int __libc_current_sigrtmin() { return 32; }

int clock_gettime(int clock, TimeSpec* time) {
  return static_cast<int>(syscall(system::kClock, long{clock}, time));
}

/// A thread's handle is the word above its stack, which is not zero while the thread lives.
int pthread_create(uintptr_t* thread, const void* /*attributes*/, void* (*start)(void*),
                   void* argument) {
  constexpr size_t kStackBytes = size_t{128} << 10U;
  // CLONE_VM, _FS, _FILES, _SIGHAND, _THREAD, _SYSVSEM and _CHILD_CLEARTID.
  constexpr long kThreadFlags = 0x250f00;
  char* const stack = system::map_pages(kStackBytes + sizeof(uint32_t));
  if (stack == nullptr) return 1;
  auto* const alive = reinterpret_cast<uint32_t*>(stack + kStackBytes);
  *alive = 1;
  *thread = reinterpret_cast<uintptr_t>(alive);
  return raw_clone(kThreadFlags, stack + kStackBytes, alive, start, argument) > 0 ? 0 : 1;
}

int pthread_join(uintptr_t thread, void** /*result*/) {
  const auto* const alive =
      reinterpret_cast<uint32_t*>(thread);  // NOLINT(performance-no-int-to-ptr)
  while (__atomic_load_n(alive, __ATOMIC_ACQUIRE) != 0) system::yield();
  return 0;
}

}  // extern "C"
