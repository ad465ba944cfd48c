#include "schedules/parts/costs.h"
#include "schedules/templates/winograd.h"

namespace nncc {
namespace {

/// With AVX-512, additions have no pipes beside those of the FMAs.
double transform_steps_per_cycle(const CpuModel& cpu) {
  return cpu.has_wide_vectors() ? cpu.fmas_per_cycle / 2 : cpu.fmas_per_cycle;
}

int64_t weight_bytes(const Winograd& winograd) {
  return winograd.groups * winograd.tiling.packed_bytes().value();
}

double spill_cycles(const Winograd& winograd, const CpuModel& cpu) {
  return spilled_bytes(winograd.as_tiled(), winograd.blocks, cpu) / cpu.memory_bytes_per_cycle;
}

}  // namespace

TiledProduct Winograd::as_tiled() const {
  const int64_t column = tiling.tiles.factor() * points();
  return {
      .rows = LeftRows::Transformed,
      .batches = groups,
      .tiles = tiling.tiles.tiles(),
      .panels = tiling.panels.tiles(),
      .tile_rows = tiling.tiles.factor(),
      .tile_bytes = column * tiling.shape.depth.value() * word_bytes(),
      .weight_bytes = tiling.packed_bytes().value(),
      .result_bytes = workload.result.count().typical() / groups * byte_size(workload.result.dtype),
      .sum_bytes = column * tiling.panel_width() * byte_size(tiling.shape.sum),
      .has_streams = tiling.has_streams};
}

double winograd_input_cycles(const Winograd& winograd, const CpuModel& cpu) {
  const int64_t vectors = winograd.y.phases() * winograd.x.phases() *
                          ceil_div(winograd.channels(), cpu.lanes(winograd.transformed_type()));
  const int64_t elements =
      winograd.groups * winograd.tiling.shape.rows.typical() * winograd.points();
  const double per_vector =
      4 + 0.3 * static_cast<double>(winograd.y.points() + winograd.x.points());
  return static_cast<double>(elements) * (static_cast<double>(vectors) * per_vector + 6) /
         transform_steps_per_cycle(cpu);
}

double winograd_later_cycles(const Winograd& winograd, const CpuModel& cpu) {
  const ProductTiling& tiling = winograd.tiling;
  const int64_t vectors = winograd.groups * tiling.shape.rows.typical() *
                          tiling.vectors.tiles().value() *
                          ceil_div(tiling.vectors.factor(), cpu.lanes(tiling.shape.sum));
  const double output =
      static_cast<double>(vectors * winograd.points()) * 8 / transform_steps_per_cycle(cpu);
  const double products = static_cast<double>(winograd.groups) * product_cycles(tiling);
  // Much of what spills does so during the transforms, which have little arithmetic to hide it.
  constexpr double kExposedShare = 0.7;
  // The transformed input and the sums each come back into L1 once.
  const double waiting = typical(winograd.groups * winograd.points() * tiling.shape.rows *
                                 (tiling.shape.depth * winograd.word_bytes() +
                                  tiling.shape.columns * byte_size(tiling.shape.sum)));
  return with_cold_weights(products, weight_bytes(winograd), cpu) +
         kExposedShare * spill_cycles(winograd, cpu) + output +
         waiting / kCacheLine * cpu.l1_fill_cycles + epilogue_cycles(winograd.workload, cpu);
}

double winograd_cost(const Winograd& winograd, const CpuModel& cpu) {
  // On a small board all cores wait for the same memory, so bytes cost more than one core's time
  // shows.
  const double memory = static_cast<double>(weight_bytes(winograd)) / cpu.memory_bytes_per_cycle +
                        spill_cycles(winograd, cpu);
  const double contention = cpu.has_small_last_cache() ? memory : 0;
  return winograd_input_cycles(winograd, cpu) + winograd_later_cycles(winograd, cpu) + contention;
}

}  // namespace nncc
