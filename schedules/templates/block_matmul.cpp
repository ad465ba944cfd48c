// A matmul whose weights are codes of a few bits. They become floats in the register tile, or where
// many tiles would each do that again, a panel at a time in scratch.

#include "schedules/halide/emitter.h"
#include "schedules/halide/placeholders.h"
#include "schedules/parts/block_weights.h"
#include "schedules/parts/costs.h"
#include "schedules/parts/product_nest.h"
#include "schedules/templates/declarations.h"

namespace nncc {
namespace {

/// A task multiplies one block of tiles by one panel. The blocks of the depth are the taps.
struct BlockProduct {
  Workload workload;
  ProductTiling tiling;
  Split tile_blocks;
  BlockWeights weights;
  bool unpacks_first = false;

  /// A step is one word.
  Expr weight(Nest& nest, const RightElement& at) const {
    const int64_t bits = weights.product.bits;
    const Expr word = weights.word(
        nest, at.panel, at.taps[0] * number(tiling.steps.tiles()) + at.step, at.within_panel);
    const Expr code = Halide::cast<int>(
        (word >>
         Halide::cast<uint32_t>(at.unrolled * number(8 / weights.product.codes_per_byte()))) &
        ((1 << bits) - 1));
    const Expr scale = weights.scale(nest, at.panel, at.taps[0], at.within_panel);
    const Expr offset = -weights.zero(nest, at.panel, at.taps[0], at.within_panel) * scale;
    return Halide::cast<float>(code) * scale + rounded(offset);
  }

  Expr panel_of(const Nest& nest) const { return nest.task() % number(tiling.panels.tiles()); }

  Expr place_in_scratch(const RightElement& at) const {
    const Expr row =
        (at.taps[0] * number(tiling.steps.tiles()) + at.step) * number(weights.word_codes()) +
        at.unrolled;
    return row * number(tiling.panel_width()) + at.within_panel;
  }

  void unpack_panel(Nest& nest) const {
    const int64_t lanes = tiling.vectors.factor();
    const Halide::RDom r = make_loops(
        {Range::upto(lanes), Range::upto(tiling.panels.factor()), Range::upto(weights.word_codes()),
         Range::upto(tiling.steps.tiles()), Range::upto(tiling.shape.taps[0])});
    const RightElement at{panel_of(nest), r[1] * number(lanes) + r[0], {r[4]}, r[3], r[2]};
    nest.store(r, 2, Region::scratch(), place_in_scratch(at), weight(nest, at));
  }

  void operator()(Nest& nest) const {
    const Shape& strides = workload.operands[0].layout.strides;
    ProductAccess access{.left_region = Region::of_operand(0)};
    access.left_start = [&](const Expr&, const TileRow& row, const Exprs& taps) {
      return offset_of({row.index(), taps[0] * number(tiling.shape.depth)}, strides);
    };
    access.right_value = [&](const RightElement& at) {
      return unpacks_first ? nest.load(Region::scratch(), DType::Float32, place_in_scratch(at))
                           : weight(nest, at);
    };
    access.store = [&](const Halide::RDom& loops, const Expr&, const TileRow& row,
                       const Expr& column, const Expr& sum) {
      Emitter(nest, workload).store(loops, 2, {row.index(), column}, sum);
    };
    add_product(nest, tiling, access, Range::upto(1), Range::only(panel_of(nest)),
                Range::of_tile(tile_blocks, nest.task() / number(tiling.panels.tiles())));
  }
};

}  // namespace

bool block_matmul_applies(const Workload& workload, const CpuModel&) {
  return BlockWeights::are_in(workload) && !BlockWeights::of(workload).product.rounds_input;
}

Plan plan_block_matmul(const Workload& workload, const CpuModel& cpu, Chooser& chooser) {
  const Layout& left = workload.operands[0].layout;
  const int64_t blocks = workload.operands[2].layout.sizes[0].value();
  ProductShape shape{.rows = left.sizes[0],
                     .columns = workload.result.sizes[1],
                     .taps = {blocks},
                     .depth = left.sizes[1] / blocks,
                     .left_step = left.strides[1],
                     .is_right_packed = false};
  BlockProduct product{workload, {}, {}, BlockWeights::of(workload)};
  constexpr int64_t kRowsThatPayForUnpacking = 5;
  product.unpacks_first =
      chooser.flag("unpack_first", shape.rows.typical() >= kRowsThatPayForUnpacking);
  // A block's scales and offsets should stay in registers.
  shape.most_vectors =
      product.unpacks_first
          ? 4
          : std::clamp<int64_t>((cpu.registers - 4) / (shape.rows.typical() + 2), 1, 4);
  product.tiling = choose_tiles(shape, Multiplier::of_floats(cpu), chooser);
  product.tiling.steps = Split::of(shape.depth, product.weights.word_codes());
  product.weights.order = product.tiling.panel_order();
  const ProductTiling& tiling = product.tiling;
  const Dim tiles = tiling.tiles.tiles();
  const int64_t tile_bytes =
      tiling.tiles.factor() * shape.reduction().value() * byte_size(shape.left);
  product.tile_blocks = chooser.split(
      "row_block", tiles, {}, Split::balanced(tiles, 4 * cpu.l2_bytes / tile_bytes).factor());

  const int64_t code_bytes = product.weights.codes.type().bytes();
  const double unpacking = typical((product.unpacks_first ? product.tile_blocks.tiles() : tiles) *
                                   shape.reduction() * tiling.vectors.tiles());
  const double cycles = product_cycles(tiling) + unpacking + epilogue_cycles(workload, cpu);
  Plan plan{.phases = {{product.tile_blocks.tiles() * tiling.panels.tiles(),
                        {{{product}}},
                        with_cold_weights(cycles, code_bytes, cpu)}},
            .writes_once = tiling.vectors.tail() == Tail::None};
  if (product.unpacks_first) {
    plan.phases[0].loops[0].steps = {[product](Nest& nest) { product.unpack_panel(nest); },
                                     product};
    plan.scratch_bytes = tiling.panel_bytes().value();
  }
  plan.packings = product.weights.packings();
  return plan;
}

}  // namespace nncc
