// A matmul of a few rows by a matrix that is stored a column at a time, as the keys of a cache are.
// Vectors run along the depth, so that matrix is read once, in order and where it lies.

#include "schedules/halide/emitter.h"
#include "schedules/halide/placeholders.h"
#include "schedules/parts/costs.h"
#include "schedules/parts/tile_sum.h"
#include "schedules/templates/declarations.h"

namespace nncc {
namespace {

/// With more, it pays to transpose the matrix.
constexpr int64_t kMostRows = 16;
constexpr int64_t kLeastLanes = 4;

/// A task takes all rows of one batch through a run of columns.
struct RowDots {
  Workload workload;
  /// The depth and the columns into vectors of one length, and those of the columns into runs.
  Split steps;
  Split vectors;
  Split runs;
  /// Its last operand is a matrix with a row for each column, which it only brings into the cache.
  bool fetches_rows = false;

  const Layout& left() const { return workload.operands[0].layout; }
  const Layout& right() const { return workload.operands[1].layout; }
  const Dim& rows() const { return workload.result.sizes.end()[-2]; }
  int64_t lanes() const { return steps.factor(); }

  Exprs coordinates(const Nest& nest, const Expr& row, const Expr& column) const {
    const Shape& sizes = workload.result.sizes;
    std::vector<LoopAxis> batches;
    for (int64_t axis = 0; axis + 2 < std::ssize(sizes); ++axis)
      batches.push_back({axis, sizes[axis]});
    Exprs at(batches.size(), 0);
    unflatten(nest.task() / divisor(runs.tiles()), batches, at);
    at.insert(at.end(), {row, column});
    return at;
  }

  /// Each row fetches its share.
  Expr prefetch(Nest& nest, const Expr& vector, const Expr& row) const {
    const Layout& fetched = workload.operands.back().layout;
    const int64_t per_line = kCacheLine / byte_size(fetched.dtype);
    const int64_t elements = lanes() * fetched.sizes.back().value();
    const int64_t lines = std::min<int64_t>(ceil_div(elements, per_line * rows().highest()), 64);
    const Expr first = vector * number(elements) + row * number(lines * per_line);
    Expr all = 0;
    for (int64_t line = 0; line < lines; ++line)
      all = after(all, nest.prefetch(Region::of_operand(std::ssize(workload.operands) - 1),
                                     fetched.dtype, first + number(line * per_line)));
    return all;
  }

  void add_vectors(Nest& nest, const Range& range, bool is_masked) const {
    Halide::RDom r = make_loops({Range::upto(lanes()), Range::upto(rows()), range});
    const Halide::Var lane("lane"), column("column"), row("row"), vector("vector");
    const Expr columns = number(vectors.extent());
    Expr own_column = vector * number(lanes()) + column;
    if (is_masked) own_column = min(own_column, columns - 1);
    TileSum sums({{lane, lanes(), Tile::Loop::Vectorized}, {column, lanes()}}, {row, vector}, 0.0F,
                 steps.tiles(), kProductBlocking);
    sums.add({steps.tiles()}, [&](Tile& tile, const Terms& terms) {
      const Expr k = terms.coordinates()[0] * number(lanes()) + lane;
      const auto element = [&](int64_t operand, const Layout& layout, const Exprs& at) {
        return nest.load_as(Halide::Float(32), Region::of_operand(operand), layout.dtype,
                            offset_of(at, layout.strides));
      };
      tile.update(terms.loops,
                  tile.own() + element(0, left(), coordinates(nest, row, k)) *
                                   element(1, right(), coordinates(nest, k, own_column)));
    });
    Exprs partial;
    for (int i = 0; i < lanes(); ++i) partial.push_back(sums.at({lane, i}, {row, vector}));
    // A tile of their own, since all lanes are combined even where some results are masked.
    Tile totals("totals", {{lane, lanes(), Tile::Loop::Vectorized}}, {row, vector});
    totals.define(combine_lanes(partial));
    const Expr result_column = r[2] * number(lanes()) + r[0];
    Expr total = totals.at({r[0]}, {r[1], r[2]});
    Tile hints("prefetches", {}, {row, vector});
    const bool prefetches = !is_masked && fetches_rows;
    if (prefetches) {
      hints.define(prefetch(nest, vector, row));
      total = after(hints.at({}, {r[1], r[2]}), total);
    }
    if (is_masked) r.where(result_column < columns);
    Emitter(nest, workload).store(r, 0, coordinates(nest, r[1], result_column), total);
    nest.compute_in_registers(sums.totals(), r[1]);
    nest.compute_in_registers(totals, r[1]);
    if (prefetches) nest.compute_in_registers(hints, r[1]);
  }

  void operator()(Nest& nest) const {
    const Range own = Range::of_tile(runs, nest.task() % divisor(runs.tiles()));
    const Expr whole = number(vectors.extent() / lanes());
    add_vectors(nest, {own.begin, min(own.end, whole)}, false);
    if (vectors.extent() % lanes() != 0) add_vectors(nest, {max(own.begin, whole), own.end}, true);
  }
};

}  // namespace

bool dot_rows_applies(const Workload& workload, const CpuModel&) {
  if (workload.anchor_as<op::MatMul>() == nullptr || term_type(workload) != DType::Float32)
    return false;
  const Layout& left = workload.operands[0].layout;
  const Operand& right = workload.operands[1];
  const Dim& depth = left.sizes.back();
  return !right.is_constant && is_float(right.layout.dtype) &&
         left.sizes.end()[-2].highest() <= kMostRows && depth.is_constant() &&
         depth % kLeastLanes == 0 && left.strides.back() == 1 &&
         right.layout.strides.end()[-2] == 1 && right.layout.sizes.back().highest() > 1;
}

Plan plan_dot_rows(const Workload& workload, const CpuModel& cpu, Chooser&) {
  return plan_scores_of_few_rows(workload, false, cpu);
}

Plan plan_scores_of_few_rows(const Workload& workload, bool fetches_values, const CpuModel& cpu) {
  const Shape& sizes = workload.result.sizes;
  const Dim& depth = workload.operands[0].layout.sizes.back();
  RowDots dots{workload, Split::of(depth, std::gcd(depth.value(), cpu.lanes(DType::Float32)))};
  dots.fetches_rows = fetches_values;
  dots.vectors = Split::of(sizes.back(), dots.lanes(), Tail::Mask);
  constexpr int64_t kColumnsOfARun = 256;
  dots.runs = Split::of(ceil_div(sizes.back(), dots.lanes()), kColumnsOfARun / dots.lanes());
  const Dim batches = element_count(sizes, 0, std::ssize(sizes) - 2);
  constexpr double kInstructionsToCombine = 4;
  const double cycles = typical(element_count(sizes)) *
                        (typical(dots.steps.tiles()) + kInstructionsToCombine) / cpu.fmas_per_cycle;
  return {.phases = {
              {batches * dots.runs.tiles(), {{{dots}}}, cycles + epilogue_cycles(workload, cpu)}}};
}

}  // namespace nncc
