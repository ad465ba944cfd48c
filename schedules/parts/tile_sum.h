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

/// A tile of sums. The error of a sum of floats would grow with its length, so a long one is taken
/// in blocks, whose sums are added in float64.
class TileSum {
 public:
  /// Adds `terms` to `sums`, by an update.
  using Accumulate = std::function<void(Tile& sums, const Terms& terms)>;

  /// Each element starts as `initial`, and will have `terms` added.
  TileSum(std::vector<Tile::Axis> axes, std::vector<Halide::Var> position, const Expr& initial,
          const Formula& terms, Blocking blocking);

  /// Adds a nest of loops with these extents, of which the first `whole_loops` are never cut.
  void add(const Formulas& extents, const Accumulate& accumulate, int64_t whole_loops = 0);

  /// To be computed at some loop. It holds float64 if the sum is long.
  Tile& totals() { return totals_; }
  /// An element of `totals`, in the type of the terms.
  Expr at(const Exprs& within, const Tile::Position& position) const;

 private:
  void add_blocks(const Formulas& extents, size_t cut, const Split& split, bool is_remainder,
                  const Accumulate& accumulate);

  Halide::Type type_;
  /// None unless the sum is long.
  std::optional<int64_t> block_terms_;
  Tile totals_;
};

}  // namespace nncc
