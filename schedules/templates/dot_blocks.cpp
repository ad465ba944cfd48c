// A matmul of weights in blocks with an input that is rounded to int8. A register tile takes the
// products of one group as integers, and then scales their sums once, into its totals of floats.
//
// Each vector of columns is packed on its own, so tiles of any shape and unit share one packing.

#include "schedules/halide/emitter.h"
#include "schedules/halide/placeholders.h"
#include "schedules/halide/scalar.h"
#include "schedules/machine/multiplier.h"
#include "schedules/parts/costs.h"
#include "schedules/templates/blocks/rounded_input.h"
#include "schedules/templates/declarations.h"

namespace nncc {
namespace {

using Halide::RDom;
using Halide::Var;

/// A task multiplies one block of tiles by one panel.
struct BlockDots {
  Workload workload;
  BlockWeights weights;
  RoundedInput input;
  const MultiplyUnit* unit = nullptr;
  /// Columns into vectors, and those into panels. Rows into tiles, and those into blocks.
  Split vectors;
  Split panels;
  Split tiles;
  Split tile_blocks;
  /// The planes of a panel are taken apart once, into scratch, and not by every tile.
  bool unpacks_first = false;
  bool prefetches = true;
  /// Memory is faster in several long streams. So a panel can have its vectors far apart, where
  /// each goes on from one of the panel before.
  bool spreads = false;

  int64_t lanes() const { return vectors.factor(); }
  int together() const { return static_cast<int>(unit->shape.rows); }
  DType word_type() const { return signed_integer_of(unit->word_depth()); }
  /// Of a group: those that the unit multiplies, and those that are stored.
  int64_t words() const { return input.group / unit->word_depth(); }
  int64_t stored_words() const { return input.group / weights.word_codes(); }
  int64_t scratch_bytes() const { return weights.depth() * panels.factor() * lanes(); }

  /// What codes lose to become int8.
  int shift() const { return unit->weights == DType::Int8 && weights.product.bits == 8 ? 128 : 0; }
  /// Then the input's sums are multiplied by it beforehand, and a tile starts from them.
  bool has_whole_zero() const {
    return weights.has_one_zero() && weights.zeros.dtype == DType::UInt8;
  }

  Expr panel_of(const Nest& nest) const { return nest.task() % number(panels.tiles()); }
  /// Among all vectors.
  Expr vector_of(const Nest& nest, const Expr& within) const {
    const Expr panel = panel_of(nest);
    const Expr whole = number(panels.whole_tiles());
    const Expr beside = panel * number(panels.factor()) + within;
    return spreads ? select(panel < whole, within * whole + panel, beside) : beside;
  }
  Range tiles_of(const Nest& nest) const {
    return Range::of_tile(tile_blocks, nest.task() / number(panels.tiles()));
  }

  Expr unpacked(Nest& nest, const Expr& vector, const Expr& group, const Expr& word,
                const Expr& lane) const;
  Expr place_in_scratch(const Expr& vector, const Expr& group, const Expr& word,
                        const Expr& lane) const {
    return ((group * number(words()) + word) * number(panels.factor()) + vector) * number(lanes()) +
           lane;
  }
  void unpack_panel(Nest& nest) const;
  void operator()(Nest& nest) const;
};

/// `vector` counts through all columns.
Expr BlockDots::unpacked(Nest& nest, const Expr& vector, const Expr& group, const Expr& word,
                         const Expr& lane) const {
  constexpr uint32_t kEachByte = 0x01010101;
  const int64_t bits = weights.product.bits;
  const auto quad = [&](const Expr& index) {
    const Expr stored = weights.word(
        nest, vector, group * number(stored_words()) + index % number(stored_words()), lane);
    if (input.planes == 1) return stored ^ Expr(kEachByte * static_cast<uint32_t>(shift()));
    return (stored >> Halide::cast<uint32_t>(index / number(stored_words()) * number(bits))) &
           Expr(kEachByte * ((1U << bits) - 1));
  };
  if (together() == 1) return Halide::reinterpret<int32_t>(quad(word));
  return Halide::reinterpret<int64_t>(Halide::cast<uint64_t>(quad(2 * word)) |
                                      Halide::cast<uint64_t>(quad(2 * word + 1)) << 32);
}

void BlockDots::unpack_panel(Nest& nest) const {
  const Range own = Range::of_tile(panels, panel_of(nest));
  const RDom r =
      make_loops({Range::upto(lanes()), Range::upto(words()), Range::upto(input.groups()), own});
  nest.store(r, 1, Region::scratch(), place_in_scratch(r[3] - own.begin, r[2], r[1], r[0]),
             unpacked(nest, r[3], r[2], r[1], r[0]));
}

/// The totals of all register tiles of one size.
class BlockTile {
 public:
  BlockTile(Nest& nest, const BlockDots& dots, const Piece& panels, const Piece& tiles)
      : nest_(nest), dots_(dots), panels_(panels), tiles_(tiles) {
    const RDom groups = make_loops({Range::upto(dots.input.groups())});
    const Tile::Position here = {groups[0], tile_};
    Tile sums = sums_of_group();
    Expr value = scaled(sum_in(sums, here), groups[0]);
    Tile hints("prefetches", {{word_, prefetched_lines()}}, {group_, tile_});
    if (dots.prefetches) {
      hints.define(prefetch(word_));
      value = after(hints.at({0}, here), value);
    }
    totals_.define(0.0F);
    totals_.update(groups, totals_.own() + value);
    sums.compute_at(totals_, groups[0]);
    if (dots.prefetches) hints.compute_at(totals_, groups[0]);
  }

  Tile& totals() { return totals_; }
  Expr row(const Expr& within, const Expr& tile) const {
    return tile_start(dots_.tiles, tiles_, tile) + within;
  }
  Expr vector(const Expr& within) const { return dots_.vector_of(nest_, within); }

 private:
  const MultiplyUnit& unit() const { return *dots_.unit; }
  std::vector<Tile::Axis> axes(int64_t rows) const {
    return {
        {lane_, dots_.lanes(), Tile::Loop::Vectorized}, {vector_, panels_.size()}, {row_, rows}};
  }
  bool starts_from_input_sums() const {
    return dots_.has_whole_zero() && unit().add_partial == nullptr && dots_.together() == 1;
  }

  Tile sums_of_group() const {
    const int together = dots_.together();
    const int64_t picked = unit().picked_words;
    Tile sums("sums", axes(ceil_div(tiles_.size(), together)), {group_, tile_});
    sums.define(starts_from_input_sums() ? dots_.input.sum(nest_, row(row_, tile_), group_)
                                         : Halide::Internal::make_zero(halide_type(
                                               together > 1 ? DType::Int64 : unit().partial)));
    const RDom r = make_loops({Range::upto(picked), Range::upto(dots_.words() / picked)});
    // Both planes of a stored word follow each other, so that it need not stay in a register.
    const auto word_at = [&](const Expr& within, const Expr& step) {
      if (picked > 1 || dots_.unpacks_first) return step * number(picked) + within;
      const Expr planes = number(dots_.input.planes);
      return step % planes * number(dots_.stored_words()) + step / planes + 0 * within;
    };
    const Var step("step");
    Tile left("left", {{word_, picked, Tile::Loop::Vectorized}, {row_, tiles_.size()}},
              {step, group_, tile_});
    left.define(
        dots_.input.word(nest_, dots_.word_type(), row(row_, tile_), group_, word_at(word_, step)));
    Exprs words;
    for (int i = 0; i < together; ++i) {
      // Rows that a tile lacks repeat its last one, and their sums are not read.
      words.push_back(left.at({r[0], min(row_ * together + i, number(tiles_.size() - 1))},
                              {r[1], group_, tile_}));
    }
    const Expr word = word_at(r[0], r[1]);
    const Expr right = dots_.unpacks_first
                           ? nest_.load(Region::scratch(), dots_.word_type(),
                                        dots_.place_in_scratch(vector_, group_, word, lane_))
                           : dots_.unpacked(nest_, vector(vector_), group_, word, lane_);
    Halide::Stage update = sums.update(r, add_dot(unit(), sums.own(), words, right)).unroll(r[0]);
    // Without a loop, LLVM adds up one sum after another, and spills the operands for the others.
    if (!dots_.unpacks_first) update.unroll(r[1]);
    if (picked > 1) left.compute_at(sums, r[1]);
    return sums;
  }

  Expr sum_in(const Tile& sums, const Tile::Position& here) const {
    const int together = dots_.together();
    Expr sum = sums.at({lane_, vector_, row_ / together}, here);
    if (starts_from_input_sums()) return sum;
    const Expr start =
        dots_.has_whole_zero() ? dots_.input.sum(nest_, row(row_, tile_), here[0].rvar) : 0;
    if (unit().add_partial != nullptr) return add_dot(unit(), start, {}, sum);
    return start + Halide::cast<int>(sum >> (row_ % together * 32));
  }

  Expr scaled(const Expr& sum, const Expr& group) const {
    const BlockWeights& weights = dots_.weights;
    const Expr block = group / number(dots_.input.groups() / weights.blocks());
    Expr centred = Halide::cast<float>(sum);
    if (!dots_.has_whole_zero()) {
      const Expr zero = weights.zero(nest_, vector(vector_), block, lane_);
      centred -= (dots_.shift() == 0 ? zero : zero - static_cast<float>(dots_.shift())) *
                 Halide::cast<float>(dots_.input.sum(nest_, row(row_, tile_), group));
    }
    return centred * (weights.scale(nest_, vector(vector_), block, lane_) *
                      dots_.input.largest(nest_, row(row_, tile_), group));
  }

  /// The tiles of a block share the work of fetching the next panel.
  int64_t prefetched_lines() const {
    const int64_t group_bytes =
        dots_.stored_words() * BlockWeights::kWordBytes * dots_.lanes() * dots_.panels.factor();
    const int64_t tiles =
        std::min(dots_.tile_blocks.factor(), Split::typical_extent(dots_.tiles.tiles()));
    return ceil_div(group_bytes, kCacheLine * tiles);
  }

  /// Memory is faster in several streams, so each vector of that panel is one.
  Expr prefetch(const Expr& line) const {
    const int64_t streams = std::gcd(prefetched_lines(), dots_.panels.factor());
    const int64_t each = prefetched_lines() / streams;
    const Expr done = (tile_ - dots_.tiles_of(nest_).begin) * number(dots_.input.groups()) + group_;
    const Expr first = vector(number(dots_.panels.factor()) +
                              line / number(each) * number(dots_.panels.factor() / streams));
    return nest_.prefetch(
        Region::of_operand(1), DType::UInt32,
        dots_.weights.word_index(first, 0, 0) + (done * number(each) + line % number(each)) *
                                                    number(kCacheLine / BlockWeights::kWordBytes));
  }

  Nest& nest_;
  const BlockDots& dots_;
  Piece panels_;
  Piece tiles_;
  Var lane_{"lane"}, vector_{"vector"}, row_{"row"}, word_{"word"}, group_{"group"}, tile_{"tile"};
  Tile totals_{"totals", axes(tiles_.size()), {tile_}};
};

void BlockDots::operator()(Nest& nest) const {
  for (const Piece& panel_piece : panels.pieces()) {
    for (const Piece& tile_piece : tiles.pieces()) {
      const RDom r = make_loops({Range::upto(lanes()), Range::upto(panel_piece.size()),
                                 Range::upto(tile_piece.size()), tiles_of(nest).within(tile_piece),
                                 Range::only(panel_of(nest)).within(panel_piece)});
      BlockTile tile(nest, *this, panel_piece, tile_piece);
      Emitter(nest, workload)
          .store(r, 2, {tile.row(r[2], r[3]), tile_start(vectors, tile.vector(r[1])) + r[0]},
                 tile.totals().at({r[0], r[1], r[2]}, {r[3]}) * (1.0F / INT8_MAX));
      nest.compute_in_registers(tile.totals(), r[3]);
    }
  }
}

/// If a tile's sums and totals do not both fit the registers, it is the totals that go to the
/// stack.
int64_t most_rows(const BlockDots& dots, int64_t vectors, const CpuModel& cpu, bool with_totals) {
  const MultiplyUnit& unit = *dots.unit;
  const int64_t each = byte_size(unit.partial) / byte_size(DType::Int32) + (with_totals ? 1 : 0);
  const int64_t free = cpu.registers - unit.costs.spare_registers - unit.costs.reserved_registers -
                       vectors * unit.shape.rows - (dots.unpacks_first ? 0 : 1);
  const int64_t rows = free / (vectors * each + (unit.picked_words > 1 ? 1 : 0));
  return std::max(rows - rows % unit.shape.rows, unit.shape.rows);
}

double product_cycles(const BlockDots& dots, const CpuModel& cpu) {
  const Multiplier multiplier = Multiplier::of(*dots.unit, cpu);
  const double groups = typical(dots.vectors.tiles() * dots.input.groups());
  const auto quads = static_cast<double>(dots.input.group) / BlockWeights::kWordBytes;
  constexpr double kInstructionsToScale = 3;
  const double each = quads / dots.together() / multiplier.cpu.fmas_per_cycle +
                      kInstructionsToScale / cpu.fmas_per_cycle;
  const double unpackings =
      typical(dots.unpacks_first ? dots.tile_blocks.tiles() : dots.tiles.tiles());
  return groups * (typical(dots.tiles.extent()) * each + unpackings * quads) +
         epilogue_cycles(dots.workload, cpu);
}

}  // namespace

bool dot_blocks_applies(const Workload& workload, const CpuModel&) {
  return BlockWeights::are_in(workload) && BlockWeights::of(workload).product.rounds_input;
}

Plan plan_dot_blocks(const Workload& workload, const CpuModel& cpu, Chooser& chooser) {
  BlockDots dots{workload, BlockWeights::of(workload), RoundedInput::of(workload)};
  const Dim& rows = workload.result.sizes[0];
  const Dim& columns = workload.result.sizes[1];
  constexpr int64_t kRowsThatPayForUnpacking = 6;
  dots.unpacks_first = chooser.flag("unpack_first", rows.typical() >= kRowsThatPayForUnpacking);
  dots.unit = &block_unit(cpu, (int64_t{1} << dots.weights.product.bits) - 1, dots.unpacks_first);
  dots.vectors = Split::of(columns, cpu.lanes(DType::Int32), Tail::Overlap);
  dots.weights.order = {.columns = columns.value(), .lanes = dots.lanes()};
  const bool has_few_registers = cpu.registers <= 16;
  const int64_t wanted =
      rows.typical() == 1 ? 4 : (has_few_registers || dots.together() > 1 ? 2 : 3);
  dots.panels = chooser.split("vectors", dots.vectors.tiles(), {1, 8}, wanted);
  const int64_t vectors = dots.panels.factor();
  dots.tiles = chooser.split("rows", rows, {1, most_rows(dots, vectors, cpu, false)},
                             most_rows(dots, vectors, cpu, !has_few_registers));
  const Dim tiles = dots.tiles.tiles();
  const int64_t tile_bytes = dots.tiles.factor() * dots.weights.depth();
  dots.tile_blocks = chooser.split("row_block", tiles, {},
                                   Split::balanced(tiles, cpu.l2_bytes / 2 / tile_bytes).factor());
  dots.spreads = !dots.unpacks_first && chooser.flag("spread", true);
  dots.prefetches = !dots.spreads && chooser.flag("prefetch", true);

  Plan plan{.packings = dots.weights.packings(),
            .temporary_bytes = dots.input.temporary_bytes(),
            .writes_once = dots.vectors.tail() == Tail::None,
            .unit = dots.unit};
  const auto factor = [dots](Nest& nest) -> Expr {
    if (!dots.has_whole_zero()) return 1;
    return dots.shift() - Halide::cast<int>(dots.weights.zero(nest, 0, 0, 0));
  };
  plan.phases = {dots.input.phase(factor, cpu),
                 {dots.tile_blocks.tiles() * dots.panels.tiles(),
                  {{{dots}}},
                  with_cold_weights(product_cycles(dots, cpu), plan.packed_bytes(), cpu)}};
  if (dots.unpacks_first) {
    plan.phases[1].loops[0].steps = {[dots](Nest& nest) { dots.unpack_panel(nest); }, dots};
    plan.scratch_bytes = dots.scratch_bytes();
  }
  return plan;
}

}  // namespace nncc
