#pragma once

#include <array>
#include <cstdint>
#include <unordered_set>
#include <vector>

#include "schedules/machine/cpu_model.h"

namespace nncc {

/// The clock of one core, which waits for its caches. L1 and L2 are simulated line by line. What
/// misses both comes from the last level, or from memory if it is a weight that is read for the
/// first time. Each source delivers at its own rate, and runs ahead of a sequential reader.
class MemoryModel {
 public:
  enum class Access : uint8_t { Load, Store, Prefetch };

  /// The `threads` share the way to memory.
  MemoryModel(const CpuModel& cpu, int64_t threads);

  /// As if these bytes had just been written, in order.
  void warm(uint64_t start, int64_t bytes);
  /// These addresses are in no cache before their first use.
  void leave_in_memory(uint64_t start, uint64_t end) { cold_ranges_.emplace_back(start, end); }

  double now() const { return now_; }
  void compute(double cycles) { now_ += cycles; }
  void access(uint64_t address, int64_t bytes, Access kind);

 private:
  /// Eight ways, least recently used out.
  class Cache {
   public:
    explicit Cache(int64_t bytes);
    /// Whether the line was there. It is afterwards.
    bool use(uint64_t line);
    bool has(uint64_t line) const;

   private:
    std::vector<std::array<uint64_t, 8>> sets_;
  };

  struct Source {
    double cycles_per_line = 0;
    /// The part of its latency that the core cannot fill with other work.
    double stall_cycles = 0;
    double busy_until = 0;
  };

  Source& source_of(uint64_t line);
  void fetch(uint64_t line, Access kind);

  Cache l1_;
  Cache l2_;
  Source from_l2_;
  Source from_l3_;
  Source from_memory_;
  std::vector<std::pair<uint64_t, uint64_t>> cold_ranges_;
  std::unordered_set<uint64_t> fetched_from_memory_;
  double now_ = 0;
};

}  // namespace nncc
