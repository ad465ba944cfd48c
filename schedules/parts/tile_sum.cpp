#include "schedules/parts/tile_sum.h"

namespace nncc {
namespace {

Halide::RDom loops_upto(const Formulas& extents) {
  std::vector<Range> ranges;
  for (const Formula& extent : extents) ranges.push_back(Range::upto(extent));
  return make_loops(ranges);
}

/// A remainder has code of its own, which short blocks can avoid by being a little off in size.
Split cut_into_blocks(const Dim& extent, int64_t size, bool is_flexible) {
  for (int64_t factor = size * 3 / 2; is_flexible && extent.is_constant() && 2 * factor > size;
       --factor) {
    if (extent.value() % factor == 0) return Split::of(extent, factor);
  }
  return Split::of(extent, size);
}

}  // namespace

TileSum::TileSum(std::vector<Tile::Axis> axes, std::vector<Halide::Var> position,
                 const Expr& initial, const Formula& terms, Blocking blocking)
    : type_(initial.type()), totals_("sums", std::move(axes), std::move(position)) {
  const bool is_half = type_ == Halide::Float(16);
  if (is_half) blocking = kLongHalfBlocking;
  const bool is_long = type_.is_float() && blocking.is_long(terms);
  if (is_long) block_terms_.push_back(blocking.block_terms);
  if (is_half && kHalfBlocking.is_long(terms)) block_terms_.push_back(kHalfBlocking.block_terms);
  totals_.define(is_long ? cast(Halide::Float(is_half ? 32 : 64), initial) : initial);
}

void TileSum::add(const Formulas& extents, const Accumulate& accumulate, int64_t whole_loops) {
  if (std::ranges::any_of(extents, [](const Formula& extent) { return extent.highest() <= 0; }))
    return;
  add_to(totals_, 0, {extents, std::identity()}, accumulate, whole_loops);
}

void TileSum::add_to(Tile& totals, size_t level, const Part& part, const Accumulate& accumulate,
                     int64_t whole_loops) const {
  const Formulas& extents = part.extents;
  if (level == block_terms_.size()) return accumulate(totals, {loops_upto(extents), part.locate});
  // A block has all of the loops within one, and a part of that.
  const int64_t terms = block_terms_[level];
  size_t cut = 0;
  int64_t inner_terms = 1;
  while (cut + 1 < extents.size() &&
         (std::cmp_less(cut, whole_loops) || inner_terms * extents[cut].highest() <= terms))
    inner_terms *= extents[cut++].highest();
  const Split split =
      cut_into_blocks(max(extents[cut], 0), terms / inner_terms, type_.bits() == 16);

  for (const bool is_remainder : {false, true}) {
    if (is_remainder && split.tail() == Tail::None) break;
    Formulas inner = extents;
    Formulas outer(inner.begin() + static_cast<int64_t>(cut), inner.end());
    std::fill(inner.begin() + static_cast<int64_t>(cut), inner.end(), 1);
    inner[cut] = is_remainder ? split.rest() : split.factor();
    outer[0] = is_remainder ? 1 : split.whole_tiles();

    const Halide::RDom blocks = loops_upto(outer);
    const std::vector<Halide::Var> which(outer.size());
    std::vector<Halide::Var> position = which;
    Tile::Position read_at;
    for (int i = 0; i < blocks.dimensions(); ++i) read_at.emplace_back(blocks[i]);
    position.insert(position.end(), totals.position().begin(), totals.position().end());
    read_at.insert(read_at.end(), totals.position().begin(), totals.position().end());

    Tile block("block_sums", totals.axes(), position);
    block.define(Halide::Internal::make_zero(type_));
    const auto locate = [&](Exprs within) {
      within[cut] +=
          tile_start(split, is_remainder ? which[0] + number(split.whole_tiles()) : which[0]);
      for (size_t i = 1; i < which.size(); ++i) within[cut + i] += which[i];
      return part.locate(within);
    };
    add_to(block, level + 1, {inner, locate}, accumulate, whole_loops);
    totals.update(blocks, totals.own() + cast(totals.own().type(), block.at_own(read_at)));
    block.compute_at(totals, blocks[0]);
  }
}

Expr TileSum::at(const Exprs& within, const Tile::Position& position) const {
  return cast(type_, totals_.at(within, position));
}

}  // namespace nncc
