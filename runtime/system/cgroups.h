#pragma once

#include "runtime/system/linux.h"
#include "runtime/text.h"

namespace nncc::runtime::system {

inline int64_t number_in(const char* path) {
  char text[32];
  read_text(path, text);
  const char* rest = text;
  return take_number(rest);
}

/// The whole CPUs that a quota allows, within `limit`.
inline int64_t apply_quota(int64_t limit, int64_t quota, int64_t period) {
  if (quota <= 0 || period <= 0 || quota / period >= limit) return limit;
  return quota < period ? 1 : quota / period;
}

/// In cgroup v2, the quota of any group from the root down to the process's own applies.
inline int64_t apply_cgroup_v2(int64_t limit) {
  char groups[1024];
  read_text("/proc/self/cgroup", groups);
  const char* own = "";
  for (const char* c = groups; *c != '\0'; ++c) {
    if ((c == groups || c[-1] == '\n') && c[0] == '0' && c[1] == ':' && c[2] == ':') own = c + 3;
  }
  Text<1100> path;
  for (path << "/sys/fs/cgroup";; path << *own++) {
    const bool at_end = *own == '\0' || *own == '\n';
    if (at_end || *own == '/') {
      const size_t folder = path.length();
      char text[64];
      read_text((path << "/cpu.max").c_str(), text);
      path.truncate(folder);
      const char* rest = text;
      const int64_t quota = take_number(rest);
      limit = apply_quota(limit, quota, take_number(rest));
    }
    if (at_end) return limit;
  }
}

inline int64_t apply_cgroup_v1(int64_t limit) {
  return apply_quota(limit, number_in("/sys/fs/cgroup/cpu/cpu.cfs_quota_us"),
                     number_in("/sys/fs/cgroup/cpu/cpu.cfs_period_us"));
}

}  // namespace nncc::runtime::system
