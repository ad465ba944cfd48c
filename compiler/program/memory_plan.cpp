#include "compiler/program/memory_plan.h"

#include <algorithm>
#include <map>

namespace nncc {
namespace {

template <typename Key>
Ints sorted_by(std::span<const Block> blocks, Key key) {
  Ints order = iota(0, std::ssize(blocks));
  std::ranges::stable_sort(order, {}, [&](int64_t i) { return key(blocks[i]); });
  return order;
}

/// For each block, the others that are in use at some step with it.
std::vector<Ints> find_conflicts(std::span<const Block> blocks) {
  std::vector<Ints> conflicts(blocks.size());
  Ints in_use;
  for (const int64_t i : sorted_by(blocks, [](const Block& block) { return block.first; })) {
    std::erase_if(in_use, [&](int64_t other) { return blocks[other].last < blocks[i].first; });
    conflicts[i] = in_use;
    for (const int64_t other : in_use) conflicts[other].push_back(i);
    in_use.push_back(i);
  }
  return conflicts;
}

/// Gives each block in turn the lowest offset at which it fits.
MemoryPlan place_in_order(std::span<const Block> blocks, const std::vector<Ints>& conflicts,
                          const Ints& order) {
  constexpr int64_t kUnplaced = -1;
  MemoryPlan plan{Ints(blocks.size(), kUnplaced)};
  const auto size_of = [&](int64_t i) { return round_up(blocks[i].bytes, kBlockAlignment); };
  for (const int64_t i : order) {
    Ints placed = conflicts[i];
    std::erase_if(placed, [&](int64_t other) { return plan.offsets[other] == kUnplaced; });
    std::ranges::sort(placed, {}, [&](int64_t other) { return plan.offsets[other]; });
    int64_t offset = 0;
    for (const int64_t other : placed) {
      if (offset + size_of(i) <= plan.offsets[other]) break;
      offset = std::max(offset, plan.offsets[other] + size_of(other));
    }
    plan.offsets[i] = offset;
    plan.bytes = std::max(plan.bytes, offset + size_of(i));
  }
  return plan;
}

}  // namespace

MemoryPlan plan_memory(std::span<const Block> blocks) {
  const std::vector<Ints> conflicts = find_conflicts(blocks);
  const auto attempt = [&](auto key) {
    return place_in_order(blocks, conflicts, sorted_by(blocks, key));
  };
  // The problem is NP-hard, and no one greedy order wins on every network.
  return std::min(
      {attempt([](const Block& block) { return -block.bytes; }),
       attempt([](const Block& block) { return std::pair(-block.bytes, -block.last); }),
       attempt([](const Block& block) { return -block.bytes * (block.last - block.first + 1); }),
       attempt([](const Block& block) { return block.first; })},
      [](const MemoryPlan& a, const MemoryPlan& b) { return a.bytes < b.bytes; });
}

int64_t peak_bytes(std::span<const Block> blocks) {
  std::map<int64_t, int64_t> changes;
  for (const Block& block : blocks) {
    changes[block.first] += block.bytes;
    changes[block.last + 1] -= block.bytes;
  }
  int64_t in_use = 0;
  int64_t peak = 0;
  for (const auto& [step, change] : changes) peak = std::max(peak, in_use += change);
  return peak;
}

}  // namespace nncc
