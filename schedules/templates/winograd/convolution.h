#pragma once

#include "schedules/parts/blocks.h"
#include "schedules/parts/planes.h"
#include "schedules/parts/product_tiling.h"

namespace nncc {

/// One spatial axis of a Winograd convolution.
struct WinogradAxis : WinogradFilter {
  Dim input_size = 1;
  int64_t pad_before = 0;
  /// Of one comb of the result's positions, into tiles of `outputs`.
  Split tiles;
  /// Positions that are this far apart form a *comb*, which is a convolution of its own with no
  /// dilation. The tiles of the combs take turns. There is then no stride.
  int64_t dilation = 1;

  Dim all_tiles() const { return tiles.tiles() * dilation; }
  /// In the result, of an output of a tile.
  Expr position(const Expr& tile, const Expr& output) const;
  /// In the input, of a tap of the window at a position.
  Expr under(const Expr& position, const Expr& tap) const;
};

/// When the weights are transformed.
enum class WinogradWeights : uint8_t {
  Stored,  ///< As the library is built.
  Once,    ///< In each run, by a phase of its own.
  ByTask,  ///< By each task, a chunk of channels at a time, so that they never leave the cache.
};

/// A convolution as one matrix product per point of a tile, whose rows are the pictures' tiles.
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
    Expr course;
    Expr block;
    Expr panel_group;
    Expr chunk;
  };

  Workload workload;
  WinogradWeights weights = WinogradWeights::Stored;
  Planes planes;
  WinogradAxis y;
  WinogradAxis x;
  int64_t groups = 1;
  /// The rows are all tiles, or else each row of tiles is a course: a product of its own, so that a
  /// pipeline need not keep the pixels of two.
  Dim courses = 1;
  /// Of a group's input channels. There are several only where tasks transform the weights.
  Split chunks;
  /// Of one chunk of one course of one of the convolution's groups; its batches are the points.
  ProductTiling tiling;
  /// If the input is shared, a task takes one group of panels. Otherwise it transforms its block
  /// into scratch, and takes all groups.
  Blocks blocks;
  /// A picture's few channels would leave most lanes empty. They are read from a padded copy, in
  /// which the phases of a row follow each other, and fill vectors together.
  std::optional<Layout> padded;

  bool is_integer() const { return workload.is_integer_product(); }
  const MultiplyUnit& unit() const { return *tiling.multiplier.unit; }
  /// What is transformed is addressed in the unit's words.
  int64_t elements_per_word() const { return unit().word_depth(); }
  int64_t word_bytes() const { return byte_size(tiling.shape.left); }
  DType transformed_type() const { return unit().left; }
  /// Of the transformed weights.
  DType weight_type() const { return is_integer() ? DType::Int16 : tiling.shape.right; }
  int64_t channels() const { return workload.operands[0].layout.sizes.back().value() / groups; }
  int64_t chunk_count() const { return chunks.tiles().value(); }
  int64_t phases() const { return planes.kernel * y.phases() * x.phases(); }
  /// The phases that are transformed together, and all their channels.
  int64_t joined_phases() const { return padded ? x.phases() : 1; }
  int64_t joined_channels() const { return joined_phases() * channels(); }
  int64_t kernel_taps() const { return planes.kernel * y.kernel * x.kernel; }
  int64_t points() const { return y.points() * x.points(); }
  Dim pictures() const { return workload.result.sizes[0] * planes.results; }
  int64_t block_rows() const { return blocks.tiles.factor() * tiling.tiles.factor(); }
  int64_t group_width() const { return blocks.panels.factor() * tiling.panel_width(); }
  WinogradMatrices matrices_of(const WinogradAxis& axis) const;
  TiledProduct as_tiled() const;

  /// The first is for stored weights, and the second for the others.
  packing::Winograd transformed_packing() const;
  packing::WinogradOriginals original_packing() const;
  Packing packing() const;
  /// One of `channel`, at a tap that counts through the whole kernel, in a vector of outputs.
  Expr original_weight(Nest& nest, Halide::Type type, const Expr& group, const Expr& tap,
                       const Expr& channel, const Expr& vector, const Expr& lane) const;

  /// The transformed weights are [group][group of panels][point][panel], or one chunk of one group
  /// of panels. The first two count words, and the last what a run has to hold of them.
  int64_t panel_stride() const;
  Expr panel_start(const Position& at, const Expr& point, const Expr& panel) const;
  int64_t transformed_weight_bytes() const;
  Region weight_region() const;

  /// The transformed input is [group][chunk][point][row][depth], and the products are
  /// [point][row][column]. For floats, one more point after a group's chunks holds the marks.
  int64_t input_row_stride() const;
  int64_t input_point_stride() const;
  int64_t input_elements() const {
    return (chunk_count() * points() + (is_integer() ? 0 : 1)) * input_point_stride();
  }
  int64_t product_point_stride() const;
  int64_t product_bytes() const {
    return points() * product_point_stride() * byte_size(tiling.shape.sum);
  }
  Region input_region() const;
  /// The last in the temporary.
  Region padded_region() const;
  static Region product_region() { return Region::scratch(); }

  /// The first row of a block, and where a row of it is in the transformed input.
  Expr first_row(const Expr& block) const { return block * number(block_rows()); }
  Expr input_row(const Position& at, const Expr& row) const;
  /// In elements, of the vector of channels that starts at `channel`.
  Expr input_vector(const Position& at, const Expr& row, const Expr& point, const Expr& phase,
                    const Expr& channel) const;
  Range rows_of(const Expr& block) const;
  Position position_of(const Nest& nest) const;
  /// The picture, the tile's row and the tile's column.
  Exprs tile_coordinates(const Position& at, const Expr& row) const;
  /// Where the transformed input has a word that is not 0 if a tile is rough.
  Expr mark_of(const Position& at, const Expr& row) const {
    return input_row(at, row) + number(chunk_count() * points() * input_point_stride());
  }
  /// An element of the input as `type`, or 0 on the padding. `within` has its row, column and
  /// channel.
  Expr load_padded(Nest& nest, const Expr& picture, const Expr& plane_tap, const Exprs& within,
                   Halide::Type type) const;
  /// Of tasks that each transform their own input.
  Sweep sweep() const;
};

/// The loops over what one round of a task stores: the lanes, a tile's columns and rows, the
/// vectors, and those tiles that are rough, or those that are not.
struct WinogradOutputs {
  WinogradOutputs(Nest& nest, const Winograd& winograd, bool are_rough);

  /// The picture, row, column and channel of a point of such loops.
  Exprs coordinates(const Exprs& point) const;
  void store(Nest& nest, const Expr& sum) const;

  const Winograd& winograd;
  Winograd::Position task;
  Expr first_vector;
  Halide::RDom loops;
};

/// The cycles of the weights' transform, of the input's, and of all that follows those.
double winograd_weight_cycles(const Winograd& winograd, const CpuModel& cpu);
double winograd_input_cycles(const Winograd& winograd, const CpuModel& cpu);
double winograd_later_cycles(const Winograd& winograd, const CpuModel& cpu);
double winograd_extra_traffic(const Winograd& winograd, const CpuModel& cpu);
/// By which tiles are compared.
double winograd_cost(const Winograd& winograd, const CpuModel& cpu);

void transform_winograd_weights(Nest& nest, const Winograd& winograd, const Winograd::Position& at,
                                const Range& panels);
/// Fetches a share of the originals that a panel's next round transforms, as vector `within` of a
/// tile is stored. The tiles before that had `stored` vectors.
Expr prefetch_winograd_weights(Nest& nest, const Winograd& winograd, const Winograd::Position& at,
                               const Expr& panel, const Expr& stored, const Expr& within);
void transform_winograd_input(Nest& nest, const Winograd& winograd, const Winograd::Position& at,
                              const Range& rows);
void multiply_winograd_points(Nest& nest, const Winograd& winograd);
void transform_winograd_output(Nest& nest, const Winograd& winograd);
void mark_rough_winograd_tiles(Nest& nest, const Winograd& winograd, const Winograd::Position& at,
                               const Range& rows);
void convolve_rough_winograd_tiles(Nest& nest, const Winograd& winograd);

}  // namespace nncc
