#pragma once

#include <span>

#include "support/integers.h"

namespace nncc {

/// Every block starts on a cache line.
constexpr int64_t kBlockAlignment = 64;

/// Memory that is in use from step `first` to step `last`, both included.
struct Block {
  int64_t bytes = 0;
  int64_t first = 0;
  int64_t last = 0;
};

struct MemoryPlan {
  Ints offsets;
  int64_t bytes = 0;
};

/// Places blocks so that none overlaps another that is in use at the same step.
MemoryPlan plan_memory(std::span<const Block> blocks);

/// The largest sum of blocks in use at one step: no plan can be smaller.
int64_t peak_bytes(std::span<const Block> blocks);

}  // namespace nncc
