#include "schedules/halide/emitter.h"
#include "schedules/halide/scalar.h"
#include "schedules/halide/short_floats.h"
#include "schedules/parts/tile_sum.h"
#include "schedules/templates/generic.h"

namespace nncc {
namespace {

using Halide::RDom;
using Halide::Var;

/// Reductions up to this size, and inner loops up to this many iterations, are unrolled.
constexpr int64_t kMostUnrolled = 16;

constexpr int64_t kNarrowestVector = 4;

/// One stage of the generic template within one task.
class StageNest {
 public:
  StageNest(Nest& nest, const Generic& generic, int64_t index)
      : nest_(nest),
        generic_(generic),
        stage_(generic.workload.computation.stages[index]),
        plan_(generic.stages[index]),
        outer_(fix_outer_loops()),
        chunk_(Range::of_tile(generic.chunks, nest.task() % divisor(generic.chunks.tiles()))),
        emitter_(nest, generic.workload, index, place_stages()) {
    // Short loops inside the vector loop are unrolled, so that their stores can be interleaved.
    int64_t iterations = 1;
    int64_t loop = std::ssize(plan_.loops) - 1;
    for (; loop > plan_.vector_loop && plan_.loops[loop].extent.is_constant() &&
           (iterations *= plan_.loops[loop].extent.value()) <= kMostUnrolled;
         --loop) {
      order_.push_back(loop);
    }
    unrolled_ = static_cast<int>(order_.size());
    order_.push_back(plan_.vector_loop);
    for (; loop >= generic.split_loop; --loop) {
      if (loop != plan_.vector_loop) order_.push_back(loop);
    }
  }

  void add(const Piece& vectors) {
    piece_ = vectors;
    std::vector<Range> ranges = {Range::upto(vectors.size())};
    for (const int64_t loop : order_) {
      const Range elements =
          loop == generic_.split_loop ? chunk_ : Range::upto(plan_.loops[loop].extent);
      const Expr lanes = number(plan_.vectors.factor());
      const Range whole_vectors = {elements.begin / lanes, (elements.end + lanes - 1) / lanes};
      ranges.push_back(loop == plan_.vector_loop ? whole_vectors.within(vectors) : elements);
    }
    const RDom loops = make_loops(ranges);
    std::vector<Tile> accumulators;
    const Expr reduced = stage_.reduction ? reduce(*stage_.reduction, loops, accumulators) : Expr();
    Halide::Stage store =
        emitter_.store(loops, unrolled_, coordinates(variables_of(loops)), reduced);
    for (Tile& accumulator : accumulators)
      nest_.compute_in_registers(accumulator, loops[unrolled_ + 1]);
    if (plan_.has_borders) store.partition(loops[unrolled_ + 1], Halide::Partition::Auto);
  }

 private:
  Exprs fix_outer_loops() const {
    Exprs fixed(kUnusedAxis + 1, 0);
    unflatten(nest_.task() / divisor(generic_.chunks.tiles()),
              std::span(plan_.loops).first(generic_.split_loop), fixed);
    return fixed;
  }

  /// Scratch holds the part of each earlier stage that starts at this task's first element.
  std::vector<Placement> place_stages() const {
    Exprs first = outer_;
    first[plan_.loops[generic_.split_loop].axis] = chunk_.begin;
    std::vector<Placement> placements;
    for (const int64_t offset : generic_.scratch_offsets) {
      const Layout layout = generic_.layout_of({std::ssize(placements), true});
      placements.push_back({Region::scratch(offset), layout, offset_of(first, layout.strides)});
    }
    placements.push_back({Region::result(), generic_.workload.result});
    return placements;
  }

  /// `point` has the lane, then a value for each loop of `order_`.
  Exprs coordinates(const Exprs& point) const {
    Exprs result = outer_;
    for (size_t i = 0; i < order_.size(); ++i) {
      const bool is_vectorized = order_[i] == plan_.vector_loop;
      result[plan_.loops[order_[i]].axis] =
          is_vectorized ? tile_start(plan_.vectors, piece_, point[i + 1]) + point[0] : point[i + 1];
    }
    return result;
  }

  /// Terms of float16 are combined in float32.
  Expr emit_term(const te::Expr& term, const Exprs& at) const {
    const Expr value = emitter_.emit(term, at);
    return term->dtype == DType::Float16 ? convert_half(Halide::Float(32), value, nest_.cpu())
                                         : value;
  }

  Expr combine(const te::Reduction& reduction, const Expr& a, const Expr& b) const {
    if (!reduction.keeps_nan)
      return select(reduction.combine == ScalarOp::Max ? a < b : b < a, b, a);
    return Halide::Internal::common_subexpression_elimination(emit_scalar_op(
        reduction.combine, a.type() == Halide::Float(64) ? DType::Float64 : reduction.term->dtype,
        {a, b}, nest_.cpu()));
  }

  /// `loops` are those of the store.
  Expr reduce(const te::Reduction& reduction, const RDom& loops,
              std::vector<Tile>& accumulators) const {
    const Exprs point = variables_of(loops);
    const Dim terms = element_count(reduction.extents);
    if (terms == 1 ||
        (terms.is_constant() && terms.value() <= kMostUnrolled && plan_.reduction_lanes == 1)) {
      Expr total;
      for (int64_t term = 0; term < terms.value(); ++term) {
        Exprs at = coordinates(point);
        unflatten(number(term), plan_.reduction_loops, at);
        const Expr value = emit_term(reduction.term, at);
        total = total.defined() ? combine(reduction, total, value) : value;
      }
      return total;
    }

    const Split steps = Split::of(plan_.reduction_loops.back().extent, plan_.reduction_lanes);
    Expr total;
    Tile::Position position;
    for (int i = unrolled_ + 1; i < loops.dimensions(); ++i) position.emplace_back(loops[i]);
    // An open remainder goes term by term, which spares adding up the lanes of several pieces.
    for (const Piece& piece : steps.pieces_with_single_rest()) {
      accumulators.push_back(accumulate(reduction, piece));
      int64_t count = piece.size();
      for (; count % 2 == 0 && count > kNarrowestVector; count /= 2)
        accumulators.push_back(fold_in_half(reduction, accumulators.back()));
      for (int lane = 0; lane < count; ++lane) {
        Exprs within(point.begin(), point.begin() + unrolled_ + 1);
        within.insert(within.begin(), lane);
        const Expr part = accumulators.back().at(within, position);
        total = total.defined() ? combine(reduction, total, part) : part;
      }
    }
    const DType dtype = reduction.term->dtype;
    return cast(halide_type(dtype == DType::Float16 ? DType::Float32 : dtype), total);
  }

  /// Combines the two halves of a vector of totals, which is quicker than its lanes one by one.
  Tile fold_in_half(const te::Reduction& reduction, const Tile& totals) const {
    std::vector<Tile::Axis> axes = totals.axes();
    axes[0].size /= 2;
    Exprs upper;
    for (const Tile::Axis& axis : axes) upper.emplace_back(axis.var);
    upper[0] += number(axes[0].size);
    Tile folded("folded", axes, totals.position());
    const Tile::Position position(totals.position().begin(), totals.position().end());
    folded.define(combine(reduction, totals.at_own(position), totals.at(upper, position)));
    return folded;
  }

  /// Reduces over one piece of the innermost reduction loop, and all of the others, with a
  /// separate total for each of the piece's lanes.
  Tile accumulate(const te::Reduction& reduction, const Piece& piece) const {
    const std::vector<LoopAxis> loops(plan_.reduction_loops.rbegin(), plan_.reduction_loops.rend());
    Formulas extents = {piece.tiles()};
    for (const LoopAxis& loop : std::span(loops).subspan(1)) extents.push_back(loop.extent);
    // The reduction's lane, the result's lane, then the loops.
    const std::vector<Var> vars(order_.size() + 2);
    std::vector<Tile::Axis> axes = {{vars[0], piece.size(), Tile::Loop::Vectorized},
                                    {vars[1], piece_.size(), Tile::Loop::Vectorized}};
    for (int i = 0; i < unrolled_; ++i)
      axes.push_back({vars[i + 2], plan_.loops[order_[i]].extent.value()});

    const Dim terms = ceil_div(element_count(reduction.extents), plan_.reduction_lanes);
    Expr identity = emit_term(reduction.identity(), {});
    // No order keeps the error of a long product down.
    if (reduction.combine == ScalarOp::Multiply && identity.type().is_float() &&
        kReductionBlocking.is_long(element_count(reduction.extents)))
      identity = Halide::cast<double>(identity);
    TileSum partial(axes, {vars.begin() + unrolled_ + 2, vars.end()}, identity,
                    reduction.combine == ScalarOp::Add ? terms : 0, kReductionBlocking);
    partial.add(extents, [&](Tile& totals, const Terms& some) {
      const Exprs within = some.coordinates();
      Exprs at = coordinates({vars.begin() + 1, vars.end()});
      for (size_t i = 0; i < loops.size(); ++i) at[loops[i].axis] = within[i];
      at[loops[0].axis] = (number(piece.first_tile()) + within[0]) * number(piece.stride()) +
                          number(piece.offset()) + vars[0];
      const Expr term = cast(identity.type(), emit_term(reduction.term, at));
      totals.update(some.loops, combine(reduction, totals.own(), term));
    });
    return partial.totals();
  }

  Nest& nest_;
  const Generic& generic_;
  const te::Stage& stage_;
  const StageLoops& plan_;
  Exprs outer_;
  Range chunk_;
  Emitter emitter_;
  /// Positions in `plan_.loops`, innermost first.
  Ints order_;
  int unrolled_ = 0;
  /// Of the vector loop: the one that is being added.
  Piece piece_ = plan_.vectors.pieces().front();
};

}  // namespace

void add_generic_stage(Nest& nest, const Generic& generic, int64_t stage) {
  StageNest stage_nest(nest, generic, stage);
  for (const Piece& vectors : generic.stages[stage].vectors.pieces()) stage_nest.add(vectors);
}

}  // namespace nncc
