#pragma once

#include "schedules/halide/nest.h"

namespace nncc {

/// Some of the terms of a sum: a nest of loops, innermost first.
struct Terms {
  Halide::RDom loops;
  /// From variables for `loops` to the coordinates of a term in the whole sum. These may depend on
  /// the position of the tile that is being updated.
  std::function<Exprs(Exprs within)> locate;

  /// Of the term that the loops are at.
  Exprs coordinates() const { return locate(variables_of(loops)); }
};

/// When a sum counts as long, and how it is then cut. Both count the terms of one accumulator.
struct Blocking {
  int64_t most_plain_terms;
  int64_t block_terms;

  bool is_long(const Formula& terms) const { return terms.highest() > most_plain_terms; }
};

/// A few vectors of sums are cheap to add to their totals.
constexpr Blocking kReductionBlocking{256, 128};
/// A product's tile fills the registers, so its totals are in memory.
constexpr Blocking kProductBlocking{4096, 256};

/// A sum of float16 loses a digit within a hundred terms. So short blocks are added up in
/// registers, and several of those in float32, which takes as long as 10 terms.
constexpr Blocking kHalfBlocking{48, 32};
constexpr Blocking kLongHalfBlocking{1280, 512};

/// A tile of sums. The error of a sum of floats would grow with its length, so a long one is taken
/// in blocks, whose sums are added in a wider type. `blocking` is for float32 and float64.
class TileSum {
 public:
  /// Adds `terms` to `sums`, by an update.
  using Accumulate = std::function<void(Tile& sums, const Terms& terms)>;

  /// Each element starts as `initial`, and will have `terms` added.
  TileSum(std::vector<Tile::Axis> axes, std::vector<Halide::Var> position, const Expr& initial,
          const Formula& terms, Blocking blocking);

  /// Adds a nest of loops with these extents, of which the first `whole_loops` are never cut.
  void add(const Formulas& extents, const Accumulate& accumulate, int64_t whole_loops = 0);

  /// To be computed at some loop. It holds the wider type if the sum is long.
  Tile& totals() { return totals_; }
  /// An element of `totals`, in the type of the terms.
  Expr at(const Exprs& within, const Tile::Position& position) const;

 private:
  /// A nest of loops, and where it is in the whole sum.
  struct Part {
    Formulas extents;
    std::function<Exprs(Exprs)> locate;
  };

  void add_to(Tile& totals, size_t level, const Part& part, const Accumulate& accumulate,
              int64_t whole_loops) const;

  Halide::Type type_;
  /// The terms of a block, then those of the blocks within that. Empty unless the sum is long.
  Ints block_terms_;
  Tile totals_;
};

}  // namespace nncc
