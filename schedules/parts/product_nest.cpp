#include "schedules/parts/product_nest.h"

#include "schedules/halide/placeholders.h"
#include "schedules/halide/scalar.h"

namespace nncc {
namespace {

using Halide::Func;
using Halide::RDom;
using Halide::Var;

/// The sums of all register tiles of one size.
class RegisterTile {
 public:
  RegisterTile(Nest& nest, const ProductTiling& tiling, const ProductAccess& access,
               const Piece& panels, const Piece& tiles, Expr first_tile)
      : nest_(nest),
        tiling_(tiling),
        access_(access),
        panels_(panels),
        tiles_(tiles),
        first_tile_(std::move(first_tile)) {
    const int64_t lanes = tiling.vectors.factor();
    sums_(lane_, vector_, row_, tile_, panel_, batch_) =
        access.initial_sum ? access.initial_sum(batch_, column(lane_, vector_, panel_))
                           : Halide::Internal::make_zero(halide_type(tiling.shape.sum));
    vectorized(sums_, lane_, lanes).unroll(vector_).unroll(row_);
    // Halide would compute only the lanes that a mask leaves.
    if (!tiling.shape.columns.is_constant())
      sums_.bound(lane_, 0, number(lanes)).bound(vector_, 0, number(panels.size));
    for (const Piece& steps : tiling.steps.pieces()) accumulate(steps);
  }

  const Func& sums() const { return sums_; }

  Expr column(const Expr& lane, const Expr& vector, const Expr& panel) const {
    const Split& vectors = tiling_.vectors;
    const bool reaches_last_vector = panels_.end_tile() == tiling_.panels.tiles();
    const Expr index = panel * number(tiling_.panels.factor()) + vector;
    return lane +
           (reaches_last_vector ? tile_start(vectors, index) : index * number(vectors.factor()));
  }

  TileRow row(const Expr& within, const Expr& tile) const {
    return {tile_start(tiling_.tiles, tiles_, tile), within};
  }

 private:
  /// The row of the right matrix, with taps and depth taken as one axis.
  Expr reduction_index(const Exprs& taps, const Expr& k) const {
    return flat_index(taps, tiling_.shape.taps) * number(tiling_.shape.depth) + k;
  }

  Expr right_element(const Exprs& taps, const Piece& steps, const Expr& step,
                     const Expr& unrolled) const {
    if (access_.right_value)
      return access_.right_value(
          {panel_, vector_ * number(tiling_.vectors.factor()) + lane_, taps, step, unrolled});
    const Expr k = tile_start(tiling_.steps, steps, step) + unrolled;
    const Expr packed =
        steps.size == tiling_.steps.factor() ? tiling_.packed_row(step, unrolled) : k;
    const Expr position =
        access_.panel_start
            ? access_.panel_start(batch_, panel_) +
                  reduction_index(taps, packed) * number(tiling_.panel_width()) +
                  vector_ * number(tiling_.vectors.factor()) + lane_
            : access_.right_position(batch_, taps, k, column(lane_, vector_, panel_));
    return nest_.load(access_.right_region, tiling_.shape.right, position);
  }

  Expr multiply_add(const Expr& sum, const Expr& left, Expr right) const {
    const ProductShape& shape = tiling_.shape;
    if (shape.dot != Dot::Single) return add_dot(shape.dot, sum, left, right);
    if (shape.right == DType::Float16) {
      right = nest_.cpu().widens_float16 ? reinterpret(Halide::Float(16), right)
                                         : emit_cast(shape.right, shape.sum, right);
    }
    return sum + cast(sum.type(), left) * cast(sum.type(), right);
  }

  /// Of the panel that comes next, how much each step prefetches.
  int64_t prefetched_elements() const {
    return ceil_div(tiling_.panel_width() * tiling_.steps.factor(), access_.prefetch_tiles);
  }
  int64_t prefetched_lines() const {
    return ceil_div(prefetched_elements() * byte_size(tiling_.shape.right), kCacheLine);
  }

  /// Each `line` goes through its own part of the panel, since memory is faster in several streams.
  Func prefetches(const Var& line, const Var& step, const std::vector<Var>& taps) const {
    const Ints& tap_extents = tiling_.shape.taps;
    const Expr tap = (tile_ - first_tile_) * number(product(tap_extents)) +
                     flat_index({taps.begin(), taps.end()}, tap_extents);
    const Expr done = tap * number(tiling_.steps.pieces().front().tiles) + step;
    const int64_t lines = prefetched_lines();
    std::vector<Var> args = {line, step, tile_, panel_, batch_};
    args.insert(args.end(), taps.begin(), taps.end());
    Func hints("prefetches");
    hints(args) =
        nest_.prefetch(access_.right_region, tiling_.shape.right,
                       access_.panel_start(batch_, panel_) + number(tiling_.panel_elements()) +
                           line * number(ceil_div(tiling_.panel_elements(), lines)) +
                           done * number(ceil_div(prefetched_elements(), lines)));
    return hints;
  }

  void accumulate(const Piece& steps) {
    const ProductShape& shape = tiling_.shape;
    const auto [r, taps] = TapLoops({Range::upto(steps.size), Range::of_piece(steps)}, shape.taps);
    const std::vector<Var> tap_vars(taps.size());
    const auto with_taps = [](auto args, const auto& more) {
      args.insert(args.end(), more.begin(), more.end());
      return args;
    };
    const Var unrolled("unrolled");
    const Var step("step");

    Func left("left");
    left(with_taps(std::vector{unrolled, row_, step, tile_, batch_}, tap_vars)) = nest_.load(
        access_.left_region, shape.left,
        access_.left_start(batch_, row(row_, tile_), {tap_vars.begin(), tap_vars.end()}) +
            (tile_start(tiling_.steps, steps, step) + unrolled) * number(shape.left_step));
    Expr total = multiply_add(sums_(lane_, vector_, row_, tile_, panel_, batch_),
                              left(with_taps(Exprs{r[0], row_, r[1], tile_, batch_}, taps)),
                              right_element(taps, steps, r[1], r[0]));

    std::optional<Func> hints;
    if (access_.prefetch_tiles > 0 && steps.size == tiling_.steps.factor()) {
      hints = prefetches(unrolled, step, tap_vars);
      // Mentioning the first and the last line has Halide compute all of them.
      for (const int64_t line : {int64_t{0}, prefetched_lines() - 1}) {
        const Expr hint =
            (*hints)(with_taps(Exprs{number(line), r[1], tile_, panel_, batch_}, taps));
        total = Halide::Internal::Call::make(total.type(), Halide::Internal::Call::return_second,
                                             {hint, total}, Halide::Internal::Call::PureIntrinsic);
      }
    }
    sums_(lane_, vector_, row_, tile_, panel_, batch_) = total;

    std::vector<Halide::VarOrRVar> order = {lane_, vector_, row_};
    for (int i = 0; i < r.dimensions(); ++i) order.emplace_back(r[i]);
    order.insert(order.end(), {tile_, panel_, batch_});
    Halide::Stage update = sums_.update(sums_.num_update_definitions() - 1);
    vectorized(update, lane_, tiling_.vectors.factor())
        .reorder(order)
        .unroll(vector_)
        .unroll(row_)
        .unroll(r[0])
        .never_partition_all();
    if (hints)
      hints->compute_at(sums_, r[1]).store_in(Halide::MemoryType::Register).unroll(unrolled);
    // One load then brings a row's elements for several steps, and each FMA picks its lane.
    const bool picks_lanes = shape.dot == Dot::Single || nest_.cpu().has_signed_dots;
    if (nest_.cpu().has_lane_fma && picks_lanes && shape.left_step == 1 &&
        steps.size % kPickedLanes == 0) {
      left.compute_at(sums_, r[1])
          .store_in(Halide::MemoryType::Register)
          .vectorize(unrolled, number(kPickedLanes))
          .unroll(unrolled)
          .unroll(row_);
    }
  }

  Nest& nest_;
  const ProductTiling& tiling_;
  const ProductAccess& access_;
  Piece panels_;
  Piece tiles_;
  Expr first_tile_;
  Var lane_{"lane"}, vector_{"vector"}, row_{"row"}, tile_{"tile"}, panel_{"panel"},
      batch_{"batch"};
  Func sums_{"sums"};
};

std::vector<Piece> pieces_of_panels(const ProductTiling& tiling) {
  const Dim& columns = tiling.shape.columns;
  if (columns.is_constant()) return tiling.panels.pieces();
  const int64_t width = tiling.panel_width();
  const Piece whole{0, columns / width, tiling.panels.factor()};
  if (divide_exactly(columns, width)) return {whole};
  return {whole, {whole.tiles, min(columns % width, 1), whole.size}};
}

}  // namespace

TapLoops::TapLoops(std::vector<Range> inner, const Ints& tap_extents) {
  const auto first_tap = std::ssize(inner);
  for (const int64_t extent : tap_extents)
    inner.insert(inner.begin() + first_tap, Range::upto(extent));
  loops = make_loops(inner);
  for (int i = loops.dimensions() - 1; i >= first_tap; --i) taps.emplace_back(loops[i]);
}

void add_product(Nest& nest, const ProductTiling& tiling, const ProductAccess& access,
                 const Range& batches, const Range& panels, const Range& tiles) {
  const Dim& columns = tiling.shape.columns;
  const std::vector<Piece> panel_pieces = pieces_of_panels(tiling);
  for (const Piece& panel_piece : panel_pieces) {
    for (const Piece& tile_piece : tiling.tiles.pieces()) {
      RDom loops = make_loops({Range::upto(tiling.vectors.factor()), Range::upto(panel_piece.size),
                               Range::upto(tile_piece.size), tiles.within(tile_piece),
                               panels.within(panel_piece), batches});
      // A piece of one tile knows which it is, and so has constant addresses.
      const auto known = [](const Piece& piece, const Expr& tile) {
        return piece.tiles.highest() == 1 ? number(piece.first_tile) : tile;
      };
      const Expr tile = known(tile_piece, loops[3]);
      const Expr panel = known(panel_piece, loops[4]);
      const RegisterTile block(nest, tiling, access, panel_piece, tile_piece, tiles.begin);
      const Expr column = block.column(loops[0], loops[1], panel);
      if (!columns.is_constant() && &panel_piece != panel_pieces.data())
        loops.where(column < number(columns));
      const Expr sum = block.sums()(loops[0], loops[1], loops[2], tile, panel, loops[5]);
      access.store(loops, loops[5], block.row(loops[2], tile), column, sum);
      nest.compute_in_registers(block.sums(), loops[3]);
    }
  }
}

}  // namespace nncc
