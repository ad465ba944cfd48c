#include "tuner/estimate/memory_model.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace nncc {
namespace {

/// How far the hardware runs ahead of a sequential reader, and how far buffers let stores and
/// prefetch instructions lag.
constexpr double kLinesAhead = 16;
/// Transfers never hide entirely behind arithmetic: this share of their time is always lost.
constexpr double kExposedShare = 0.05;

/// For any other load, this is how far the core itself runs ahead, and what latency is left.
constexpr double kReorderedCycles = 40;
constexpr double kL3StallCycles = 2;
constexpr double kMemoryStallCycles = 10;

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
      from_l2_{kCacheLine / cpu.l2_bytes_per_cycle},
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
  const double lead = is_sequential ? std::max(window, kReorderedCycles) : kReorderedCycles;
  const double start = kind == Access::Load ? now_ - lead : now_;
  source.busy_until = std::max(source.busy_until, start) + source.cycles_per_line;
  now_ = std::max(now_, kind == Access::Load ? source.busy_until : source.busy_until - window);
  now_ += source.cycles_per_line * kExposedShare;
  if (kind != Access::Prefetch && !is_sequential) now_ += source.stall_cycles;
}

void MemoryModel::access(uint64_t address, int64_t bytes, Access kind) {
  for (uint64_t line = address / kCacheLine; line * kCacheLine < address + bytes; ++line) {
    if (!l1_.use(line)) fetch(line, kind);
  }
}

}  // namespace nncc
