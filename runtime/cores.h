#pragma once

#include "runtime/text.h"

/// Tells Arm's little cores from the others, for a library and for nncc's view of a device alike.
namespace nncc::runtime {

/// Each maker numbers its parts as it likes, so it takes both numbers to name a core.
struct InOrderCore {
  const char* name;
  uint32_t implementer;
  uint32_t part;
};

constexpr uint32_t kArm = 0x41;
constexpr uint32_t kBroadcom = 0x42;
constexpr uint32_t kQualcomm = 0x51;

constexpr InOrderCore kInOrderCores[] = {
    {"cortex-a5", kArm, 0xc05},       {"cortex-a7", kArm, 0xc07},
    {"cortex-a8", kArm, 0xc08},       {"cortex-a32", kArm, 0xd01},
    {"cortex-a34", kArm, 0xd02},      {"cortex-a53", kArm, 0xd03},
    {"cortex-a35", kArm, 0xd04},      {"cortex-a55", kArm, 0xd05},
    {"cortex-a510", kArm, 0xd46},     {"cortex-a520", kArm, 0xd80},
    {"cortex-a520ae", kArm, 0xd88},   {"c1-nano", kArm, 0xd8a},
    {"cortex-a320", kArm, 0xd8f},     {"cortex-a53", kBroadcom, 0x100},
    {"cortex-a53", kQualcomm, 0x801}, {"cortex-a55", kQualcomm, 0x803},
    {"cortex-a55", kQualcomm, 0x805}};

inline bool is_in_order(uint32_t implementer, uint32_t part) {
  for (const InOrderCore& core : kInOrderCores) {
    if (core.implementer == implementer && core.part == part) return true;
  }
  return false;
}

/// Counts the kinds of cores, from what Linux says of each.
class CoreCensus {
 public:
  /// Takes the next line of /proc/cpuinfo. `counts(number)` is false for a core to leave out.
  template <typename Filter>
  void read(const char* line, const Filter& counts) {
    if (starts_with(line, "processor")) {
      counts_this_core_ = counts(value_in(line));
      listed_ += counts_this_core_ ? 1 : 0;
    } else if (starts_with(line, "CPU implementer")) {
      implementer_ = value_in(line);
    } else if (starts_with(line, "CPU part") && counts_this_core_) {
      ++identified_;
      in_order_ += is_in_order(implementer_, value_in(line)) ? 1 : 0;
    }
  }

  void read(const char* line) {
    read(line, [](uint32_t /*number*/) { return true; });
  }

  /// The scheduler's rating of one core's speed, from its cpu_capacity in /sys. 0 if it has none.
  void add_capacity(int64_t capacity) {
    if (capacity <= 0) return;
    if (rated_++ == 0 || capacity < least_capacity_) {
      least_capacity_ = capacity;
      slowest_ = 0;
    }
    slowest_ += capacity == least_capacity_ ? 1 : 0;
    if (capacity > greatest_capacity_) greatest_capacity_ = capacity;
  }

  bool has_identified_cores() const { return identified_ > 0; }
  bool has_only_in_order_cores() const { return identified_ > 0 && in_order_ == identified_; }

  /// How many of `cpus` are not little, since every layer would end by waiting for one that is.
  /// Little are the in-order cores beside others, or else the slowest, at half the speed or less.
  int64_t fast_cores(int64_t cpus) const {
    int64_t fast = cpus;
    // Old kernels list every core, but identify only one.
    if (identified_ == listed_ && in_order_ > 0 && in_order_ < listed_) {
      fast = listed_ - in_order_;
    } else if (rated_ > 0 && 2 * least_capacity_ <= greatest_capacity_) {
      fast = rated_ - slowest_;
    }
    return fast < cpus ? fast : cpus;
  }

 private:
  /// Of a line such as "processor : 10" or "CPU part : 0xd05".
  static uint32_t value_in(const char* line) {
    while (*line != '\0' && *line != ':') ++line;
    uint32_t value = 0;
    for (uint32_t base = 10; *line != '\0'; ++line) {
      if (*line == 'x') base = 16;
      if (*line >= '0' && *line <= '9') value = base * value + (*line - '0');
      if (*line >= 'a' && *line <= 'f') value = base * value + (*line - 'a' + 10);
    }
    return value;
  }

  bool counts_this_core_ = true;
  uint32_t implementer_ = 0;
  int64_t listed_ = 0;
  int64_t identified_ = 0;
  int64_t in_order_ = 0;
  int64_t rated_ = 0;
  int64_t slowest_ = 0;
  int64_t least_capacity_ = 0;
  int64_t greatest_capacity_ = 0;
};

}  // namespace nncc::runtime
