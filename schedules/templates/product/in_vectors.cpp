// A product whose sums are in vector registers. Its rows are read where they lie, and its epilogue
// works on the registers.

#include "schedules/parts/blocks.h"
#include "schedules/parts/costs.h"
#include "schedules/templates/product/operands.h"

namespace nncc {
namespace {

/// A task multiplies one block of tiles by one block of panels, a panel at a time.
struct VectorProduct : ProductOperands {
  ProductTiling tiling;
  Blocks blocks;
  /// A right matrix that is no constant may be packed into the temporary, in a phase of its own.
  bool packs_at_run_time = false;

  Dim tasks() const { return tiling.shape.batches * blocks.tiles.tiles() * blocks.panels.tiles(); }
  Exprs coordinates(const Expr& batch, const TileRow& row) const {
    return contraction.coordinates(workload.result.rank(), batch, row, tiling.tiles.factor());
  }
  void operator()(Nest& nest) const;
  /// A task packs one panel.
  void pack_panel(Nest& nest) const;
};

void VectorProduct::operator()(Nest& nest) const {
  ProductAccess access{
      .left_region = contraction.left_region,
      .right_region = packs_at_run_time ? Region::temporary() : Region::of_operand(1)};
  access.left_start = [&](const Expr& batch, const TileRow& row, const Exprs& taps) {
    return contraction.start(contraction.left, batch, coordinates(batch, row), taps);
  };
  if (tiling.shape.is_right_packed) {
    access.panel_start = [&](const Expr& batch, const Expr& panel) {
      return (batch * number(tiling.panels.tiles()) + panel) * number(tiling.panel_elements());
    };
    // A block of an open number of rows may end early, and should still have fetched its panel.
    const int64_t haste = tiling.shape.rows.is_constant() ? 1 : 2;
    access.prefetch_tiles = blocks.prefetches ? ceil_div(blocks.tiles.factor(), haste) : 0;
  } else {
    access.right_position = [&](const Expr& batch, const Exprs& taps, const Expr& k,
                                const Expr& column) {
      return contraction.start(contraction.right, batch, coordinates(batch, {0, 0}), taps) +
             k * number(contraction.right.depth) + column * number(contraction.right_column_stride);
    };
  }
  const auto result_column = [&](const Expr& batch, const Expr& column) {
    return contraction.group_of(batch) * number(tiling.shape.columns) + column;
  };
  if (needs_column_sums()) {
    access.initial_sum = [&](const Expr& batch, const Expr& column) {
      return correction(nest, tiling.packed_bytes().value(), result_column(batch, column));
    };
  }
  access.store = [&](const Halide::RDom& loops, const Expr& batch, const TileRow& row,
                     const Expr& column, const Expr& sum) {
    Exprs at = coordinates(batch, row);
    at.back() = result_column(batch, column);
    Emitter(nest, workload).store(loops, 2, at, sum);
  };
  Exprs task(3, 0);
  std::array<LoopAxis, 3> loops = {
      {{0, tiling.shape.batches}, {1, blocks.tiles.tiles()}, {2, blocks.panels.tiles()}}};
  if (blocks.has_panels_outside) std::swap(loops[1], loops[2]);
  unflatten(nest.task(), loops, task);
  add_product(nest, tiling, access, Range::only(task[0]), Range::of_tile(blocks.panels, task[2]),
              Range::of_tile(blocks.tiles, task[1]));
}

void VectorProduct::pack_panel(Nest& nest) const {
  const Expr panels = divisor(tiling.panels.tiles());
  const Expr batch = nest.task() / panels;
  const Expr panel = nest.task() % panels;
  const Dim& columns = tiling.shape.columns;
  for (const bool is_masked : {false, true}) {
    if (is_masked && columns.is_constant()) break;
    const Expr is_whole = (panel + 1) * number(tiling.panel_width()) <= number(columns);
    const Expr depth = number(tiling.shape.depth);
    const Halide::RDom r = make_loops(
        {Range::upto(tiling.vectors.factor()),
         Range::upto(tiling.panels.factor()),
         {0, columns.is_constant() ? depth : select(is_masked ? !is_whole : is_whole, depth, 0)}});
    const Expr vector = panel * number(tiling.panels.factor()) + r[1];
    Expr column =
        tile_start(tiling.vectors, min(vector, number(tiling.vectors.tiles() - 1))) + r[0];
    if (is_masked) column = min(column, number(columns - 1));
    const Expr source =
        contraction.start(contraction.right, batch, coordinates(batch, {0, 0}), {}) +
        r[2] * number(contraction.right.depth) + column * number(contraction.right_column_stride);
    nest.store(r, 1, Region::temporary(),
               nest.task() * number(tiling.panel_elements()) + r[2] * number(tiling.panel_width()) +
                   r[1] * number(tiling.vectors.factor()) + r[0],
               nest.load(Region::of_operand(1), tiling.shape.right, source));
  }
}

TiledProduct as_tiled(const VectorProduct& product) {
  const ProductTiling& tiling = product.tiling;
  const ProductShape& shape = tiling.shape;
  // Neighbouring rows of a convolution share most of their input.
  const int64_t row_bytes =
      std::clamp<int64_t>(product.workload.operands[0].layout.span_bytes().typical() /
                                  Split::typical_extent(shape.rows) +
                              1,
                          1, Split::typical_extent(shape.reduction()) * byte_size(shape.left));
  return {
      .batches = shape.batches,
      .tiles = tiling.tiles.tiles(),
      .panels = tiling.panels.tiles(),
      .tile_rows = tiling.tiles.factor(),
      .tile_bytes = tiling.tiles.factor() * row_bytes,
      .weight_bytes = Split::typical_extent(tiling.panels.tiles()) * tiling.panel_bytes().typical(),
      .result_bytes = product.workload.result.span_bytes().typical(),
      .can_prefetch = shape.is_right_packed};
}

}  // namespace

Plan plan_in_vectors(const ProductOperands& operands, const Dim& all_rows, const CpuModel& cpu,
                     Chooser& chooser) {
  const ProductShape& shape = operands.contraction.shape;
  Multiplier multiplier = Multiplier::of(*operands.unit, cpu);
  if (is_integer(operands.unit->sum)) multiplier = choose_vector_width(shape, multiplier, chooser);
  VectorProduct product{operands, choose_tiling(shape, multiplier, chooser)};
  ProductTiling& tiling = product.tiling;
  if (operands.workload.anchor_as<op::MatMul>() != nullptr && !shape.is_right_packed) {
    constexpr int64_t kRowsThatPayForPacking = 48;
    tiling.shape.is_right_packed = product.packs_at_run_time =
        !shape.columns.is_constant() ||
        chooser.flag("pack", all_rows.typical() >= kRowsThatPayForPacking);
  }
  product.blocks = choose_blocks(as_tiled(product), cpu, chooser);

  Plan plan = operands.contraction.preparation;
  if (product.packs_at_run_time) {
    plan.temporary_bytes = tiling.packed_bytes().highest();
    plan.phases.push_back({shape.batches * tiling.panels.tiles(),
                           {{{[product](Nest& nest) { product.pack_panel(nest); }}}},
                           2 * typical(tiling.packed_bytes()) / cpu.l3_bytes_per_cycle});
  }
  const double cycles = product_cycles(tiling) + epilogue_cycles(operands.workload, cpu);
  plan.phases.push_back({product.tasks(),
                         {{{product}}},
                         with_cold_weights(cycles, tiling.packed_bytes().typical(), cpu)});
  plan.writes_once = tiling.vectors.tail() != Tail::Overlap;
  if (shape.is_right_packed)
    plan.packings[1] = packing::Panels{operands.right_matrices(), tiling.panel_order()};
  return plan;
}

}  // namespace nncc
