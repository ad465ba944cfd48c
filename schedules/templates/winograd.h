#pragma once

#include "schedules/halide/nest.h"
#include "schedules/parts/blocks.h"
#include "schedules/parts/product_tiling.h"

namespace nncc {

/// One spatial axis of a Winograd convolution.
struct WinogradAxis : WinogradFilter {
  Dim input_size = 1;
  int64_t pad_before = 0;
  /// The result's positions into tiles of `outputs`.
  Split tiles;
};

/// A convolution as one matrix product per point of a tile, whose rows are the image's tiles.
/// A task takes a block of rows and some groups of panels. For each group in turn it multiplies
/// at every point into scratch, and transforms that into the result while it is still in cache.
///
/// Integers are transformed into int16, and multiplied as those. With the weights scaled to
/// integers, the result is a multiple of the true one modulo 2^32, and the weights' bounds prove
/// that it can be divided. Floats are not exact, so a tile with an outlier is marked as rough, and
/// convolved directly.
struct Winograd {
  /// What one round of a task works on.
  struct Position {
    Expr group;
    Expr block;
    Expr panel_group;
  };

  Workload workload;
  WinogradAxis y;
  WinogradAxis x;
  int64_t groups = 1;
  /// Of one of the convolution's groups; its batches are the points.
  ProductTiling tiling;
  /// If the input is shared, a task takes one group of panels. Otherwise it transforms its block
  /// into scratch, and takes all groups.
  Blocks blocks;

  bool is_integer() const { return workload.is_integer_product(); }
  const MultiplyUnit& unit() const { return *tiling.multiplier.unit; }
  /// The transformed input is addressed in the unit's words.
  int64_t elements_per_word() const { return unit().word_depth(); }
  int64_t word_bytes() const { return byte_size(tiling.shape.left); }
  DType transformed_type() const { return unit().left; }
  /// Of the transformed weights.
  DType weight_type() const { return is_integer() ? DType::Int16 : tiling.shape.right; }
  int64_t channels() const { return workload.operands[0].layout.sizes.back().value() / groups; }
  int64_t points() const { return y.points() * x.points(); }
  int64_t block_rows() const { return blocks.tiles.factor() * tiling.tiles.factor(); }
  int64_t group_width() const { return blocks.panels.factor() * tiling.panel_width(); }
  WinogradMatrices matrices_of(const WinogradAxis& axis) const {
    return axis.matrices(weight_type());
  }
  TiledProduct as_tiled() const;
  packing::Winograd packing() const {
    return {y,
            x,
            groups,
            channels(),
            {elements_per_word(), weight_type()},
            workload.operands[1].layout.dtype,
            tiling.panel_order(),
            blocks.panels.factor()};
  }

  /// The transformed input is [group][point][row][depth], and the products [point][row][column].
  /// For floats, one more point holds the marks.
  int64_t input_row_stride() const;
  int64_t input_point_stride() const;
  int64_t input_elements() const {
    return (points() + (is_integer() ? 0 : 1)) * input_point_stride();
  }
  int64_t product_point_stride() const;
  int64_t product_elements() const { return points() * product_point_stride(); }
  Region input_region() const;
  static Region product_region() { return Region::scratch(); }

  /// The first row of a block, and where a row of it is in the transformed input.
  Expr first_row(const Expr& block) const { return block * number(block_rows()); }
  Expr input_row(const Expr& group, const Expr& block, const Expr& row) const;
  Range rows_of(const Expr& block) const;
  Position position_of(const Nest& nest) const;
  /// The image, the tile's row and the tile's column.
  Exprs tile_coordinates(const Expr& row) const;
  /// Where the transformed input has a word that is not 0 if a tile is rough.
  Expr mark_of(const Expr& group, const Expr& block, const Expr& row) const {
    return input_row(group, block, row) + number(points() * input_point_stride());
  }
  /// An element of the input as `type`, or 0 on the padding.
  Expr load_padded(Nest& nest, const Exprs& at, Halide::Type type) const;
};

/// The loops over what one round of a task stores: the lanes, a tile's columns and rows, the
/// vectors, and those tiles that are rough, or those that are not.
struct WinogradOutputs {
  WinogradOutputs(Nest& nest, const Winograd& winograd, bool are_rough);

  /// In the result, of a point of such loops.
  Exprs coordinates(const Exprs& point) const;
  void store(Nest& nest, const Expr& sum) const;

  const Winograd& winograd;
  Winograd::Position task;
  Expr first_vector;
  Halide::RDom loops;
};

/// The cycles of the input's transform, and of all that follows it.
double winograd_input_cycles(const Winograd& winograd, const CpuModel& cpu);
double winograd_later_cycles(const Winograd& winograd, const CpuModel& cpu);
/// By which tiles are compared.
double winograd_cost(const Winograd& winograd, const CpuModel& cpu);

void transform_winograd_input(Nest& nest, const Winograd& winograd, const Expr& group,
                              const Expr& block, const Range& rows);
void multiply_winograd_points(Nest& nest, const Winograd& winograd);
void transform_winograd_output(Nest& nest, const Winograd& winograd);
void mark_rough_winograd_tiles(Nest& nest, const Winograd& winograd, const Expr& group,
                               const Expr& block, const Range& rows);
void convolve_rough_winograd_tiles(Nest& nest, const Winograd& winograd);

}  // namespace nncc
