#include "schedules/parts/tile_sum.h"

namespace nncc {
namespace {

Halide::RDom loops_upto(const Formulas& extents) {
  std::vector<Range> ranges;
  for (const Formula& extent : extents) ranges.push_back(Range::upto(extent));
  return make_loops(ranges);
}

Expr widened(const Expr& x) { return Halide::cast<double>(x); }

}  // namespace

TileSum::TileSum(std::vector<Tile::Axis> axes, std::vector<Halide::Var> position,
                 const Expr& initial, const Formula& terms, Blocking blocking)
    : type_(initial.type()), totals_("sums", std::move(axes), std::move(position)) {
  if (type_.is_float() && blocking.is_long(terms)) block_terms_ = blocking.block_terms;
  totals_.define(block_terms_ ? widened(initial) : initial);
}

void TileSum::add(const Formulas& extents, const Accumulate& accumulate, int64_t whole_loops) {
  if (std::ranges::any_of(extents, [](const Formula& extent) { return extent.highest() <= 0; }))
    return;
  if (!block_terms_) return accumulate(totals_, {loops_upto(extents), std::identity()});
  // A block has all of the loops within one, and a part of that.
  size_t cut = 0;
  int64_t inner_terms = 1;
  while (cut + 1 < extents.size() &&
         (std::cmp_less(cut, whole_loops) || inner_terms * extents[cut].highest() <= *block_terms_))
    inner_terms *= extents[cut++].highest();
  const Split split = Split::of(max(extents[cut], 0), *block_terms_ / inner_terms);
  add_blocks(extents, cut, split, /*is_remainder=*/false, accumulate);
  if (split.tail() != Tail::None)
    add_blocks(extents, cut, split, /*is_remainder=*/true, accumulate);
}

void TileSum::add_blocks(const Formulas& extents, size_t cut, const Split& split, bool is_remainder,
                         const Accumulate& accumulate) {
  const Formula whole_blocks = split.whole_tiles();
  Formulas inner = extents;
  Formulas outer(inner.begin() + static_cast<int64_t>(cut), inner.end());
  std::fill(inner.begin() + static_cast<int64_t>(cut), inner.end(), 1);
  inner[cut] = is_remainder ? split.rest() : split.factor();
  outer[0] = is_remainder ? 1 : whole_blocks;

  const Halide::RDom blocks = loops_upto(outer);
  const std::vector<Halide::Var> which(outer.size());
  std::vector<Halide::Var> position = which;
  Tile::Position read_at;
  for (int i = 0; i < blocks.dimensions(); ++i) read_at.emplace_back(blocks[i]);
  position.insert(position.end(), totals_.position().begin(), totals_.position().end());
  read_at.insert(read_at.end(), totals_.position().begin(), totals_.position().end());

  Tile block("block_sums", totals_.axes(), position);
  block.define(Halide::Internal::make_zero(type_));
  const auto locate = [&](Exprs within) {
    within[cut] += tile_start(split, is_remainder ? which[0] + number(whole_blocks) : which[0]);
    for (size_t i = 1; i < which.size(); ++i) within[cut + i] += which[i];
    return within;
  };
  accumulate(block, {loops_upto(inner), locate});
  totals_.update(blocks, totals_.own() + widened(block.at_own(read_at)));
  block.compute_at(totals_, blocks[0]);
}

Expr TileSum::at(const Exprs& within, const Tile::Position& position) const {
  return cast(type_, totals_.at(within, position));
}

}  // namespace nncc
