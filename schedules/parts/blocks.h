#pragma once

#include "schedules/plan.h"

namespace nncc {

/// Where a product's register tiles find their rows.
enum class LeftRows : uint8_t {
  InPlace,      ///< In the input, so tasks share them for free.
  Gathered,     ///< In a copy, which a task makes before it multiplies.
  Widened,      ///< In either, but a task first converts its rows or its panels from float16.
  Transformed,  ///< In a copy that costs much more, and the sums wait in scratch to be
                ///< transformed too.
};

/// What the choice of blocks has to know of a product. Bytes are at typical sizes.
struct TiledProduct {
  LeftRows rows = LeftRows::InPlace;
  /// Products of this size that are independent of each other.
  Dim batches = 1;
  Dim tiles = 1;
  Dim panels = 1;
  int64_t tile_rows = 1;
  /// Of one tile's rows, of all panels of one batch, and of the result.
  int64_t tile_bytes = 1;
  int64_t weight_bytes = 0;
  int64_t result_bytes = 0;
  /// Of the sums of one tile and one panel, where they wait in scratch.
  int64_t sum_bytes = 1;
  /// Its panels follow each other in memory, in the order of their use.
  bool can_prefetch = true;
  bool has_streams = false;
  /// As Workload::strips. Its tasks then have to go through the rows in order.
  int64_t strips = 0;
  /// Of transformed rows: all of them together can be addressed.
  bool can_share_input = true;
  /// If above 0, each block of rows transforms the weights anew, best this many panels at a time.
  int64_t transformed_panels = 0;
};

/// How a product's tiles and panels are shared out among tasks, so that what is read again stays in
/// a cache.
struct Blocks {
  Split tiles;
  Split panels;
  /// The copy of the rows is made once, by a phase of its own, and not by each task that needs it.
  bool shares_input = false;
  /// Consecutive tasks, which run on one core, share their weights and not their rows.
  bool has_panels_outside = false;
  /// A block fetches its next panel while it multiplies.
  bool prefetches = false;
};

/// For transformed rows: the bytes that go to and from memory besides the tensors and one reading
/// of the weights. Those that are written count as more.
double spilled_bytes(const TiledProduct& product, const Blocks& blocks, const CpuModel& cpu);

/// Asks for "row_block" and "panel_block", and where they matter "share_input", "panels_outside"
/// and "prefetch".
Blocks choose_blocks(const TiledProduct& product, const CpuModel& cpu, Chooser& chooser);

}  // namespace nncc
