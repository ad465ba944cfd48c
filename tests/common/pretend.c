/* Linked with --wrap=syscall, this has a library see another machine: PRETEND_CPUS is its affinity
 * mask, and PRETEND_ROOT a folder with its /proc and /sys. Each is optional. */
#define _GNU_SOURCE

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

long __real_syscall(long number, ...);

long __wrap_syscall(long number, ...) {
  long args[6];
  va_list list;
  va_start(list, number);
  for (int i = 0; i < 6; ++i) args[i] = va_arg(list, long);
  va_end(list);

  if (number == SYS_sched_getaffinity && getenv("PRETEND_CPUS") != NULL) {
    *(unsigned long*)args[2] = strtoul(getenv("PRETEND_CPUS"), NULL, 0);
    return sizeof(long);
  }
  char path[2048];
  if (number == SYS_openat && getenv("PRETEND_ROOT") != NULL) {
    snprintf(path, sizeof path, "%s%s", getenv("PRETEND_ROOT"), (const char*)args[1]);
    args[1] = (long)path;
  }
  return __real_syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}
