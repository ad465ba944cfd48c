#pragma once

#include "schedules/halide/emitter.h"
#include "schedules/parts/product_nest.h"

namespace nncc {

/// The strides with which a matrix is read, in elements.
struct MatrixStrides {
  /// For each axis of the result but the last.
  Shape outer;
  Dim group = 0;
  Shape taps;
  Dim depth = 0;
};

/// A matmul or a convolution, seen as matrix products over strided memory. The result's axes are
/// those that select a right matrix, then those that make up the rows, then the columns.
struct Contraction {
  ProductShape shape;
  int64_t groups = 1;
  std::vector<LoopAxis> batch_loops;
  std::vector<LoopAxis> row_loops;
  MatrixStrides left;
  MatrixStrides right;
  Dim right_column_stride = 0;
  Region left_region;
  /// Of what is there, and how the rows pass over that if they are not simply its own.
  Layout left_layout;
  std::optional<Passage> windows;
  /// Holds the phase that makes a padded, channels-last copy of the input, if one is needed.
  Plan preparation;

  /// The coordinates in the result, with the last one 0. Rows come in tiles of `tile_rows`.
  Exprs coordinates(int64_t rank, const Expr& batch, const TileRow& row, int64_t tile_rows) const;
  Expr group_of(const Expr& batch) const { return batch % number(groups); }
  Expr start(const MatrixStrides& strides, const Expr& batch, const Exprs& coordinates,
             const Exprs& taps) const;
  /// Of tasks that take the blocks of `block_rows` in order, `block_tasks` for each.
  std::optional<Sweep> sweep(const Workload& workload, int64_t block_rows,
                             const Dim& block_tasks) const;
  /// For a constant right operand.
  packing::Matrices right_matrices() const;
};

/// For a workload whose anchor is a MatMul or a Conv.
Contraction describe_contraction(const Workload& workload, const CpuModel& cpu);

}  // namespace nncc
