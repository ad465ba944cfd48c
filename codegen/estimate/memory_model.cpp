#include "codegen/estimate/memory_model.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>

namespace nncc {
namespace {

double knob(const char* name, double value) {
  const char* t = getenv(name);
  return t ? atof(t) : value;
}

/// How far the hardware runs ahead of a sequential reader, and how far buffers let stores and
/// prefetch instructions lag.
const double kLinesAhead = knob("AHEAD", 16);
/// Transfers never hide entirely behind arithmetic: this share of their time is always lost.
const double kExposedShare = knob("EXPOSED", 0.2);
const double kExposedShareIfPrefetched = knob("EXPOSEDP", 0.1);
const double kL2StallCycles = knob("S2", 1);
const double kL3StallCycles = knob("S3", 8);
const double kMemoryStallCycles = knob("SM", 40);

}  // namespace

MemoryModel::Cache::Cache(int64_t bytes)
    : sets_(std::bit_floor(static_cast<size_t>(bytes / kCacheLine / 8))) {}

bool MemoryModel::Cache::use(uint64_t line) {
  auto& set = sets_[line & (sets_.size() - 1)];
  // Each line moves one way down, until the one that is looked for has made room.
  uint64_t moving = line;
  for (uint64_t& way : set) {
    std::swap(moving, way);
    if (moving == line) return true;
  }
  return false;
}

bool MemoryModel::Cache::has(uint64_t line) const {
  return std::ranges::count(sets_[line & (sets_.size() - 1)], line) > 0;
}

MemoryModel::MemoryModel(const CpuModel& cpu, int64_t threads)
    : l1_(cpu.l1_bytes),
      l2_(cpu.l2_bytes),
      from_l2_{kCacheLine / cpu.l2_bytes_per_cycle, kL2StallCycles},
      from_l3_{kCacheLine / cpu.l3_bytes_per_cycle, kL3StallCycles},
      from_memory_{kCacheLine / cpu.memory_bytes_per_cycle * std::sqrt(threads),
                   kMemoryStallCycles} {}

void MemoryModel::warm(uint64_t start, int64_t bytes) {
  for (uint64_t line = start / kCacheLine; line * kCacheLine < start + bytes; ++line) l2_.use(line);
}

MemoryModel::Source& MemoryModel::source_of(uint64_t line) {
  if (l2_.use(line)) return from_l2_;
  const bool is_cold = std::ranges::any_of(cold_ranges_, [&](const auto& range) {
    return line * kCacheLine >= range.first && line * kCacheLine < range.second;
  });
  return is_cold && fetched_from_memory_.insert(line).second ? from_memory_ : from_l3_;
}

void MemoryModel::fetch(uint64_t line, Access kind) {
  Source& source = source_of(line);
  const double window = kLinesAhead * source.cycles_per_line;
  const bool is_sequential = l1_.has(line - 1);
  const double start = kind == Access::Load && is_sequential ? now_ - window : now_;
  source.busy_until = std::max(source.busy_until, start) + source.cycles_per_line;
  now_ = std::max(now_, kind == Access::Load ? source.busy_until : source.busy_until - window);
  now_ += source.cycles_per_line *
          (kind == Access::Prefetch ? kExposedShareIfPrefetched : kExposedShare);
  if (kind != Access::Prefetch && !is_sequential) now_ += source.stall_cycles;
}

void MemoryModel::access(uint64_t address, int64_t bytes, Access kind) {
  for (uint64_t line = address / kCacheLine; line * kCacheLine < address + bytes; ++line) {
    if (!l1_.use(line)) fetch(line, kind);
  }
}

}  // namespace nncc
