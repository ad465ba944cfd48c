#pragma once

#include "schedules/parts/contraction.h"

namespace nncc {

/// A task multiplies one block of tiles by one block of panels, a panel at a time.
struct DirectProduct {
  Workload workload;
  Contraction contraction;
  ProductTiling tiling;
  Split tile_blocks;
  Split panel_blocks;
  /// Consecutive tasks, which run on one core, share their weights and not their rows.
  bool has_panels_outside = false;
  bool prefetches = false;
  /// A right matrix that is no constant may be packed into the temporary, in a phase of its own.
  bool packs_at_run_time = false;

  /// By the column of the result; 0 if there is none.
  std::function<Expr(Nest&, const Expr& column)> initial_sum;

  Dim tasks() const { return tiling.shape.batches * tile_blocks.tiles() * panel_blocks.tiles(); }
  Exprs coordinates(const Expr& batch, const TileRow& row) const {
    return contraction.coordinates(workload.result.rank(), batch, row, tiling.tiles.factor());
  }
  void operator()(Nest& nest) const;
  /// A task packs one panel.
  void pack_panel(Nest& nest) const;
  std::string pack(const Tensor& weights) const;
};

/// Chooses the blocks of a product that has its tiling. Packing constant weights is left to the
/// caller. `multiplier` is the CPU that the tiling was chosen for.
Plan plan_direct_product(DirectProduct& direct, const CpuModel& cpu, const CpuModel& multiplier,
                         Chooser& chooser);

}  // namespace nncc
