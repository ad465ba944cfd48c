#pragma once

#include "schedules/halide/nest.h"

namespace nncc {

/// The loops of one stage of the generic template, outermost first.
struct StageLoops {
  /// Never empty. They start with the loops that all stages share.
  std::vector<LoopAxis> loops;
  std::vector<LoopAxis> reduction_loops;
  /// Which of `loops` is vectorized, and its elements into vectors.
  int64_t vector_loop = 0;
  Split vectors;
  /// If above 1, the innermost reduction loop is vectorized instead, by this much.
  int64_t reduction_lanes = 1;
  /// Loads along the vector loop have bounds to check, so its ends get code of their own.
  bool has_borders = false;
};

/// Any computation, vectorized and threaded. A task fixes the shared loops outside `split_loop`,
/// takes a chunk of that one, and runs all stages on its part, with the earlier ones in scratch.
/// So softmax and LRN read their input from memory once, a few rows at a time.
struct Generic {
  Workload workload;
  std::vector<StageLoops> stages;
  int64_t split_loop = 0;
  Split chunks;
  /// By stage, in bytes.
  Ints scratch_offsets;

  Layout layout_of(te::Source source) const;
  /// How many elements of a stage one iteration of the split loop makes at most.
  int64_t slab_elements(int64_t stage) const;
};

void add_generic_stage(Nest& nest, const Generic& generic, int64_t stage);

/// A loop of one iteration stands in where there is none; this is its axis.
constexpr int64_t kUnusedAxis = 2 * kMaxRank;

}  // namespace nncc
