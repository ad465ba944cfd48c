#include "schedules/parts/product_tiling.h"

#include <algorithm>

#include "schedules/parts/costs.h"

namespace nncc {
namespace {

/// The hardware needs a few pages of each stream to pick it up.
constexpr int64_t kLeastStreamedBytes = int64_t{32} << 10;

/// Only AVX-512 has registers for so many rows that their number hurts.
bool broadcasts_many_rows(const CpuModel& cpu) {
  return !cpu.has_lane_fma && cpu.has_wide_vectors();
}

/// The most rows whose tile of `vectors` fits the registers.
int64_t most_rows(const ProductShape& shape, int64_t vectors, const CpuModel& cpu) {
  // With lane FMAs each row holds a register of left elements, and the loads of two steps of the
  // right matrix are in flight. Otherwise there is one broadcast and one step of the right matrix.
  // Where loads stall, those of all four steps go together.
  const int64_t in_flight = cpu.loads_stall() ? kPickedLanes * vectors + 1 : 2 * vectors;
  const int64_t by_vector_registers =
      cpu.has_lane_fma ? (cpu.registers - in_flight) / (vectors + 1)
                       : (cpu.registers - vectors - cpu.spare_registers()) / vectors;
  // LLVM starts the next step's loads early, and would spill with 14 rows of two vectors.
  const int64_t by_address_registers =
      shape.has_even_rows ? (broadcasts_many_rows(cpu) && vectors > 1 ? 13 : 14) : 8;
  return std::clamp<int64_t>(by_vector_registers, 1, by_address_registers);
}

/// A panel that is read again shares L2 with the next one, and with a block of rows.
double right_bytes_per_cycle(const ProductShape& shape, int64_t vectors, const CpuModel& cpu) {
  const double panel_bytes =
      typical(shape.reduction() * vectors * cpu.lanes * byte_size(shape.right));
  const bool is_evicted = shape.rows.typical() > most_rows(shape, 1, cpu) &&
                          panel_bytes > static_cast<double>(cpu.l2_bytes) / 4;
  return is_evicted ? cpu.l3_bytes_per_cycle : cpu.l2_bytes_per_cycle;
}

/// One step along the depth of one tile.
double step_cycles(const ProductShape& shape, int64_t rows, int64_t vectors, const CpuModel& cpu) {
  const double left_loads =
      static_cast<double>(rows) / static_cast<double>(cpu.has_lane_fma ? kPickedLanes : 1);
  const double loads = (left_loads + static_cast<double>(vectors)) / cpu.loads_per_cycle;
  const double fmas = static_cast<double>(rows * vectors) / cpu.fmas_per_cycle;
  const double from_l2 = static_cast<double>(4 * rows) / cpu.l2_bytes_per_cycle +
                         static_cast<double>(vectors * cpu.vector_bytes()) /
                             right_bytes_per_cycle(shape, vectors, cpu);
  // The FMAs drain once for the loads of four steps.
  if (cpu.loads_stall())
    return std::max(fmas + loads + 2 * cpu.fma_latency / kPickedLanes, cpu.fma_latency);
  // Loads and cache traffic that are not the bottleneck still cost a little.
  const double per_load = broadcasts_many_rows(cpu) ? 0.3 : 0.05;
  return std::max({fmas, loads, from_l2, cpu.fma_latency}) + per_load * loads + 0.1 * from_l2;
}

double tiled_step_cycles(const ProductShape& shape, const Split& tiles, const Split& panels,
                         const CpuModel& cpu) {
  double cycles = 0;
  for (const Piece& rows : tiles.typical().pieces()) {
    for (const Piece& vectors : panels.typical().pieces()) {
      cycles += typical(rows.tiles() * vectors.tiles()) *
                step_cycles(shape, rows.size(), vectors.size(), cpu);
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

Split best_tiles(const ProductShape& shape, const Split& panels, const CpuModel& cpu) {
  return std::ranges::min(
      candidate_splits(rated_extent(shape.rows), {1, most_rows(shape, panels.factor(), cpu)}), {},
      [&](const Split& tiles) { return tiled_step_cycles(shape, tiles, panels, cpu); });
}

int64_t preferred_unroll(const Dim& extent, const CpuModel& cpu) {
  if (!cpu.unrolls_products) return 1;
  if (cpu.has_lane_fma) return kPickedLanes;
  if (!extent.is_constant()) return 2;
  const int64_t depth = extent.value();
  if (depth <= 9) return depth;
  for (const int64_t divisor : {4, 3, 5, 7, 2}) {
    if (depth % divisor == 0) return divisor;
  }
  return 4;
}

CpuModel as_integer_multiplier(CpuModel cpu, Dot dot) {
  const bool is_one_instruction =
      dot == Dot::UnsignedQuads || (dot == Dot::SignedQuads && cpu.has_signed_dots) ||
      (dot == Dot::Single && !cpu.has_pair_dots) || (dot == Dot::Pairs && cpu.has_unsigned_dots);
  if (is_one_instruction) return cpu;
  // A product needs a register of its own until it is added, and an addition has no latency to
  // hide.
  cpu.has_fma = cpu.has_lane_fma = cpu.unrolls_products = false;
  cpu.fma_latency = 2;
  if (dot == Dot::SmallQuads) cpu.registers -= 1;
  // LLVM starts many of these long sequences at once.
  if (dot == Dot::SignedQuads || dot == Dot::SymmetricQuads) cpu.registers -= 12;
  // Against FMAs. The first three were measured on a Zen 3, and the others count instructions.
  constexpr std::pair<Dot, double> kRates[] = {{Dot::Pairs, 0.8},        {Dot::NarrowPairs, 0.7},
                                               {Dot::SmallQuads, 0.47},  {Dot::SymmetricQuads, 0.5},
                                               {Dot::SignedQuads, 0.35}, {Dot::Single, 0.5}};
  cpu.fmas_per_cycle *= std::ranges::find(kRates, dot, &std::pair<Dot, double>::first)->second;
  return cpu;
}

}  // namespace

CpuModel choose_integer_vectors(const ProductShape& shape, const CpuModel& cpu, Chooser& chooser) {
  const CpuModel multiplier = as_integer_multiplier(cpu, shape.dot);
  const auto cycles = [&](int64_t lanes) {
    const CpuModel wide = multiplier.with_lanes(lanes);
    Chooser defaults;
    const ProductTiling tiling = choose_tiles(shape, wide, defaults);
    constexpr double kCyclesToStore = 1.5;
    return product_cycles(tiling, wide) +
           kCyclesToStore * typical(shape.batches * shape.rows * tiling.vectors.tiles());
  };
  const Ints widths = {cpu.lanes, 2 * cpu.lanes};
  return multiplier.with_lanes(chooser.choose(
      "vector_width", widths, std::ranges::min(widths, {}, cycles), Affects::Packing));
}

ProductTiling choose_tiles(const ProductShape& shape, const CpuModel& cpu, Chooser& chooser) {
  ProductTiling tiling{shape, Split::of(shape.columns, cpu.lanes,
                                        shape.columns.is_constant() ? Tail::Overlap : Tail::Mask)};
  const Dim vectors = tiling.vectors.tiles();
  const FactorRange widths{1, shape.most_vectors};
  const Split widest_useful = std::ranges::min(
      candidate_splits(Split::typical_extent(vectors), widths), {}, [&](const Split& panels) {
        return tiled_step_cycles(shape, best_tiles(shape, panels, cpu), panels, cpu);
      });
  tiling.panels =
      chooser.split("vectors", vectors, widths, widest_useful.factor(), Affects::Packing);
  tiling.tiles =
      chooser.split("rows", shape.rows, {1, most_rows(shape, tiling.panels.factor(), cpu)},
                    best_tiles(shape, tiling.panels, cpu).factor());
  return tiling;
}

ProductTiling choose_tiling(const ProductShape& shape, const CpuModel& cpu, Chooser& chooser) {
  ProductTiling tiling = choose_tiles(shape, cpu, chooser);
  tiling.steps = chooser.split("unroll", shape.depth, {1, 9}, preferred_unroll(shape.depth, cpu),
                               Affects::Packing);
  tiling.has_streams =
      shape.is_right_packed && chooser.flag("streams",
                                            tiling.tiles.tiles().typical() == 1 &&
                                                tiling.panel_bytes().value() >= kLeastStreamedBytes,
                                            Affects::Packing);
  return tiling;
}

int64_t ProductTiling::packed_row_start(int64_t row) const {
  const int64_t k = row % shape.depth.value();
  const int64_t step = k / steps.factor();
  const int64_t moved =
      steps.size(step) == steps.factor() ? packed_row(step, k % steps.factor()) : k;
  return (row - k + moved) * panel_width();
}

double product_cycles(const ProductTiling& tiling, const CpuModel& cpu) {
  // Starting a tile and draining its pipeline costs about as much as two steps.
  const double steps = typical(tiling.shape.batches) * (typical(tiling.shape.reduction()) + 2);
  return steps * tiled_step_cycles(tiling.shape, tiling.tiles, tiling.panels, cpu);
}

}  // namespace nncc
