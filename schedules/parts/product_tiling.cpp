#include "schedules/parts/product_tiling.h"

#include <algorithm>

#include "schedules/parts/costs.h"

namespace nncc {
namespace {

/// The hardware needs a few pages of each stream to pick it up.
constexpr int64_t kLeastStreamedBytes = int64_t{32} << 10;

/// Only AVX-512 has registers for so many rows that their number hurts.
bool broadcasts_many_rows(const Multiplier& multiplier) {
  return !multiplier.picks_words() && multiplier.cpu.has_wide_vectors();
}

/// The most rows whose tile of `vectors` fits the registers.
int64_t most_rows(const ProductShape& shape, int64_t vectors, const Multiplier& multiplier) {
  const auto& [unit, cpu, shuffles_per_cycle] = multiplier;
  // Where words are picked, each row holds a register of them, and two loads are in flight for each
  // vector of the right matrix. Otherwise there is one broadcast and one step of the right matrix.
  // Where loads stall, those of all the picked steps go together.
  const int64_t in_flight =
      multiplier.loads_stall() ? unit->picked_words * vectors + 1 : 2 * vectors;
  const int64_t by_vector_registers =
      multiplier.picks_words() ? (cpu.registers - in_flight) / (vectors + 1)
                               : (cpu.registers - vectors - cpu.spare_registers) / vectors;
  // LLVM starts the next step's loads early, and would spill with 14 rows of two vectors.
  const int64_t by_address_registers =
      shape.has_even_rows ? (broadcasts_many_rows(multiplier) && vectors > 1 ? 13 : 14) : 8;
  const int64_t rows = std::min(by_vector_registers, by_address_registers);
  return std::max<int64_t>(rows - rows % unit->shape.rows, 1);
}

/// A panel that is read again shares L2 with the next one, and with a block of rows.
double right_bytes_per_cycle(const ProductShape& shape, int64_t vectors,
                             const Multiplier& multiplier) {
  const CpuModel& cpu = multiplier.cpu;
  const double panel_bytes =
      typical(shape.reduction() * vectors * multiplier.lanes() * byte_size(shape.right));
  const bool is_evicted = shape.rows.typical() > most_rows(shape, 1, multiplier) &&
                          panel_bytes > static_cast<double>(cpu.l2_bytes) / 4;
  return is_evicted ? cpu.l3_bytes_per_cycle : cpu.l2_bytes_per_cycle;
}

/// One step along the depth of one tile.
double step_cycles(const ProductShape& shape, int64_t rows, int64_t vectors,
                   const Multiplier& multiplier) {
  const auto& [unit, cpu, shuffles_per_cycle] = multiplier;
  // An instruction for several rows has as many times fewer columns, and its left operand is
  // shuffled together from those rows.
  const int64_t together = unit->shape.rows;
  const int64_t row_groups = ceil_div(rows, together);
  const auto picked = static_cast<double>(unit->picked_words);
  const double loads =
      (static_cast<double>(rows) / picked + static_cast<double>(vectors * together)) /
      cpu.loads_per_cycle;
  const double multiplies =
      static_cast<double>(row_groups * together * vectors) / cpu.fmas_per_cycle +
      static_cast<double>(row_groups * (together - 1)) / shuffles_per_cycle;
  // Counted as for single rows. The nominal rate of L2 would otherwise favour tall tiles, which
  // shuffle more.
  const double from_l2 = static_cast<double>(4 * rows) / cpu.l2_bytes_per_cycle +
                         static_cast<double>(vectors * cpu.vector_bytes) /
                             right_bytes_per_cycle(shape, vectors, multiplier);
  // The multiplies drain once for the loads of all the picked steps.
  if (multiplier.loads_stall())
    return std::max(multiplies + loads + 2 * cpu.fma_latency / picked, cpu.fma_latency);
  // Loads and cache traffic that are not the bottleneck still cost a little.
  const double per_load = broadcasts_many_rows(multiplier) ? 0.3 : 0.05;
  return std::max({multiplies, loads, from_l2, cpu.fma_latency}) + per_load * loads + 0.1 * from_l2;
}

double tiled_step_cycles(const ProductShape& shape, const Split& tiles, const Split& panels,
                         const Multiplier& multiplier) {
  double cycles = 0;
  for (const Piece& rows : tiles.typical().pieces()) {
    for (const Piece& vectors : panels.typical().pieces()) {
      cycles += typical(rows.tiles() * vectors.tiles()) *
                step_cycles(shape, rows.size(), vectors.size(), multiplier);
    }
  }
  return cycles;
}

/// An open extent is rated as one that no tile divides, since what divides a typical one is chance.
int64_t rated_extent(const Dim& extent) {
  constexpr int64_t kLeastPrime = 17;
  const int64_t typical = Split::typical_extent(extent);
  return extent.is_constant() || typical < kLeastPrime ? typical : typical / 60 * 60 + 59;
}

Split best_tiles(const ProductShape& shape, const Split& panels, const Multiplier& multiplier) {
  return std::ranges::min(
      candidate_splits(rated_extent(shape.rows),
                       {1, most_rows(shape, panels.factor(), multiplier)}),
      {}, [&](const Split& tiles) { return tiled_step_cycles(shape, tiles, panels, multiplier); });
}

int64_t preferred_unroll(const Dim& extent, const Multiplier& multiplier) {
  if (!multiplier.unit->costs.unrolls) return 1;
  if (multiplier.picks_words()) return multiplier.unit->picked_words;
  if (!extent.is_constant()) return 2;
  const int64_t depth = extent.value();
  if (depth <= 9) return depth;
  for (const int64_t divisor : {4, 3, 5, 7, 2}) {
    if (depth % divisor == 0) return divisor;
  }
  return 4;
}

}  // namespace

Multiplier choose_vector_width(const ProductShape& shape, const Multiplier& multiplier,
                               Chooser& chooser) {
  const auto cycles = [&](int64_t lanes) {
    Chooser defaults;
    const ProductTiling tiling = choose_tiles(shape, multiplier.with_lanes(lanes), defaults);
    constexpr double kCyclesToStore = 1.5;
    return product_cycles(tiling) +
           kCyclesToStore * typical(shape.batches * shape.rows * tiling.vectors.tiles());
  };
  const Ints widths = {multiplier.lanes(), 2 * multiplier.lanes()};
  return multiplier.with_lanes(chooser.choose(
      "vector_width", widths, std::ranges::min(widths, {}, cycles), Affects::Packing));
}

ProductTiling choose_tiles(const ProductShape& shape, const Multiplier& multiplier,
                           Chooser& chooser) {
  ProductTiling tiling{shape, multiplier,
                       Split::of(shape.columns, multiplier.lanes(),
                                 shape.columns.is_constant() ? Tail::Overlap : Tail::Mask)};
  const Dim vectors = tiling.vectors.tiles();
  const FactorRange widths{1, shape.most_vectors};
  const Split widest_useful = std::ranges::min(
      candidate_splits(Split::typical_extent(vectors), widths), {}, [&](const Split& panels) {
        return tiled_step_cycles(shape, best_tiles(shape, panels, multiplier), panels, multiplier);
      });
  tiling.panels =
      chooser.split("vectors", vectors, widths, widest_useful.factor(), Affects::Packing);
  tiling.tiles =
      chooser.split("rows", shape.rows, {1, most_rows(shape, tiling.panels.factor(), multiplier)},
                    best_tiles(shape, tiling.panels, multiplier).factor());
  return tiling;
}

ProductTiling choose_tiling(const ProductShape& shape, const Multiplier& multiplier,
                            Chooser& chooser) {
  ProductTiling tiling = choose_tiles(shape, multiplier, chooser);
  tiling.steps = chooser.split("unroll", shape.depth, {1, 9},
                               preferred_unroll(shape.depth, multiplier), Affects::Packing);
  tiling.has_streams =
      shape.is_right_packed && chooser.flag("streams",
                                            tiling.tiles.tiles().typical() == 1 &&
                                                tiling.panel_bytes().value() >= kLeastStreamedBytes,
                                            Affects::Packing);
  return tiling;
}

packing::PanelOrder ProductTiling::panel_order() const {
  packing::PanelOrder order{shape.reduction().value(), shape.columns.value(), vectors.factor(),
                            panels.factor()};
  if (has_streams && steps.factor() > 1) {
    order.streams = steps.factor();
    order.stream_rows = shape.depth.value();
  }
  return order;
}

double product_cycles(const ProductTiling& tiling) {
  // Starting a tile and draining its pipeline costs about as much as two steps.
  const double steps = typical(tiling.shape.batches) * (typical(tiling.shape.reduction()) + 2);
  return steps * tiled_step_cycles(tiling.shape, tiling.tiles, tiling.panels, tiling.multiplier);
}

}  // namespace nncc
