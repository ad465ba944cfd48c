#pragma once

#include "schedules/machine/multiplier.h"
#include "schedules/plan.h"

namespace nncc {

/// `batches` matrix products, each summed over `taps` (outermost first) and then over `depth`.
struct ProductShape {
  Dim batches = 1;
  Dim rows = 1;
  Dim columns = 1;
  Ints taps;
  Dim depth = 1;
  /// The distance between the left matrix's elements along the depth.
  Dim left_step = 1;
  /// Whether the rows of a tile are evenly spaced, so that they need one address register only.
  bool has_even_rows = true;
  bool is_right_packed = true;
  DType left = DType::Float32;
  DType right = DType::Float32;
  DType sum = DType::Float32;
  /// In a panel.
  int64_t most_vectors = 8;
  /// From one row of the left matrix to the next, at typical sizes; 0 if they are spread well.
  int64_t row_pitch = 0;

  Dim reduction() const { return product(taps) * depth; }
};

/// A product cut into register tiles of `tiles.factor()` rows by `panels.factor()` vectors.
struct ProductTiling {
  ProductShape shape;
  Multiplier multiplier;
  /// Columns into vectors. The last vector overlaps, so none is partial. If the number of columns
  /// is open, the last panel is masked instead.
  Split vectors;
  /// Vectors into panels.
  Split panels;
  /// Rows into tiles.
  Split tiles;
  /// The depth into unrolled steps.
  Split steps;
  /// Packs the rows of each unrolled step far apart, so that a panel is read as several streams.
  /// Memory delivers those faster than one, which matters where each weight is used only once.
  bool has_streams = false;

  /// Where a panel holds row number `unrolled` of a whole step, among the rows of its tap.
  template <typename Index>
  Index packed_row(const Index& step, const Index& unrolled) const {
    const auto unroll = static_cast<int>(steps.factor());
    if (!has_streams) return step * unroll + unrolled;
    return unrolled * static_cast<int>(shape.depth.value() / unroll) + step;
  }
  /// For a constant right matrix.
  packing::PanelOrder panel_order() const;

  int64_t panel_width() const { return panels.factor() * vectors.factor(); }
  Dim panel_elements() const { return panel_width() * shape.reduction(); }
  Dim panel_bytes() const { return panel_elements() * byte_size(shape.right); }
  /// All panels of all batches; the last panel of each is padded to full width.
  Dim packed_bytes() const { return shape.batches * panels.tiles() * panel_bytes(); }
};

/// Asks for "vector_width". Several registers to a vector let integer results be narrowed and
/// stored together.
Multiplier choose_vector_width(const ProductShape& shape, const Multiplier& multiplier,
                               Chooser& chooser);

/// Asks for "vectors" and "rows", and leaves the steps to the caller.
ProductTiling choose_tiles(const ProductShape& shape, const Multiplier& multiplier,
                           Chooser& chooser);
/// Also asks for "unroll" and, if the right matrix is packed, "streams".
ProductTiling choose_tiling(const ProductShape& shape, const Multiplier& multiplier,
                            Chooser& chooser);

/// With both matrices in cache.
double product_cycles(const ProductTiling& tiling);

}  // namespace nncc
