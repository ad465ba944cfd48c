// A convolution or matmul with too few outputs to fill a vector, such as the last layer of an
// image-to-image network. Vectors run along the reduction instead, and are summed at the end.

#include "schedules/parts/contraction.h"
#include "schedules/parts/costs.h"
#include "schedules/templates/declarations.h"

namespace nncc {
namespace {

using Halide::Var;

/// A task is one tile of rows.
struct NarrowProduct {
  Workload workload;
  Contraction contraction;
  /// The depth into vectors. Where the last one overlaps, the weights of those lanes are zero.
  Split vectors;
  Split tiles;

  int64_t columns() const { return contraction.shape.columns.value(); }
  int64_t steps() const { return product(contraction.shape.taps) * vectors.tiles().value(); }

  Exprs coordinates(const Nest& nest, const Piece& piece, const Expr& row) const {
    return contraction.coordinates(workload.result.rank(), 0,
                                   {tile_start(tiles, piece, nest.task()), row}, tiles.factor());
  }

  TileSum partial_sums(Nest& nest, const Piece& piece) const {
    const Ints& tap_extents = contraction.shape.taps;
    const Var lane("lane"), column("column"), row("row");
    TileSum sums({{lane, vectors.factor(), Tile::Loop::Vectorized},
                  {column, columns()},
                  {row, piece.size()}},
                 {}, 0.0F, steps(), kProductBlocking);
    // An infinity that the last vector reads again would meet a weight of zero.
    const int64_t repeated = vectors.tiles().value() * vectors.factor() - vectors.extent().value();
    sums.add(with_tap_loops({vectors.tiles()}, tap_extents), [&](Tile& tile, const Terms& terms) {
      const Exprs at = terms.coordinates();
      const Exprs taps = taps_among(at, tap_extents.size());
      const Expr step = flat_index(taps, tap_extents) * number(vectors.tiles()) + at[0];
      const Expr first = tile_start(vectors, at[0]);
      Expr element =
          nest.load_as(Halide::Float(32), contraction.left_region, contraction.shape.left,
                       contraction.start(contraction.left, 0, coordinates(nest, piece, row), taps) +
                           first + lane);
      if (repeated > 0)
        element = select(first + lane < at[0] * number(vectors.factor()), 0.0F, element);
      const Expr weight =
          nest.load(Region::of_operand(1), DType::Float32,
                    (step * number(columns()) + column) * number(vectors.factor()) + lane);
      tile.update(terms.loops, tile.own() + element * weight);
    });
    return sums;
  }

  void operator()(Nest& nest) const {
    for (const Piece& piece : tiles.pieces()) {
      const Halide::RDom loops =
          make_loops({Range::upto(1), Range::upto(columns()), Range::upto(piece.size()),
                      Range::only(nest.task()).within(piece)});
      TileSum sums = partial_sums(nest, piece);
      Expr total = sums.at({0, loops[1], loops[2]}, {});
      for (int lane = 1; lane < vectors.factor(); ++lane)
        total += sums.at({lane, loops[1], loops[2]}, {});
      Exprs at = coordinates(nest, piece, loops[2]);
      at.back() = loops[1];
      Emitter(nest, workload).store(loops, 2, at, total);
      nest.compute_in_registers(sums.totals(), loops[3]);
    }
  }
};

}  // namespace

bool narrow_conv_applies(const Workload& workload, const CpuModel& cpu) {
  if (!matmul_applies(workload, cpu) && !direct_conv_applies(workload, cpu)) return false;
  const ProductShape shape = describe_contraction(workload, cpu).shape;
  // It sums in float32, and so has no use for weights that are narrow in order to be read quickly.
  if (shape.right == DType::Float16 && workload.anchor_as<op::MatMul>() != nullptr) return false;
  return workload.operands[1].is_constant && is_float(shape.right) && shape.batches == 1 &&
         shape.left_step == 1 && shape.depth.value() >= cpu.lanes(DType::Float32) &&
         shape.columns.value() < cpu.lanes(DType::Float32) &&
         2 * shape.columns.value() + 2 <= cpu.registers;
}

Plan plan_narrow_conv(const Workload& workload, const CpuModel& cpu, Chooser& chooser) {
  NarrowProduct narrow{workload, describe_contraction(workload, cpu)};
  const ProductShape& shape = narrow.contraction.shape;
  narrow.vectors = Split::of(shape.depth, cpu.lanes(DType::Float32), Tail::Overlap);
  const int64_t most_rows = std::min<int64_t>(
      (cpu.registers - narrow.columns() - cpu.spare_registers) / narrow.columns(), 8);
  narrow.tiles = chooser.split("rows", shape.rows, {1, most_rows}, most_rows);

  const auto rows = static_cast<double>(narrow.tiles.factor());
  const double columns = typical(shape.columns);
  const double step =
      std::max({rows * columns / cpu.fmas_per_cycle +
                    (shape.left == DType::Float16 ? rows * cpu.conversion_cycles : 0),
                (rows + columns) / cpu.loads_per_cycle, cpu.fma_latency});
  const double finish = static_cast<double>(cpu.lanes(DType::Float32)) +
                        vector_cycles(workload.computation.result().value, cpu);
  const double tile = 1.1 * static_cast<double>(narrow.steps()) * step + rows * columns * finish;

  Plan plan = narrow.contraction.preparation;
  plan.phases.push_back({narrow.tiles.tiles(), {{{narrow}}}, tile * typical(narrow.tiles.tiles())});
  plan.phases.back().sweep = narrow.contraction.sweep(workload, narrow.tiles.factor(), 1);
  plan.packings[1] = packing::AlongDepth{narrow.contraction.right_matrices(), shape.depth.value(),
                                         narrow.vectors.factor()};
  return plan;
}

}  // namespace nncc
