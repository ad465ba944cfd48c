#pragma once

#include <algorithm>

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
  /// Where in its panel a row of the right matrix starts, with taps and depth taken as one axis.
  int64_t packed_row_start(int64_t row) const;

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

/// Copies one row of the right matrix into its place in every panel. `panel(p)` is where the row
/// starts in panel p.
template <typename T, typename PanelStart>
void pack_row(const ProductTiling& tiling, const T* row, int64_t column_stride,
              const PanelStart& panel) {
  const int64_t lanes = tiling.vectors.factor();
  const int64_t columns = tiling.shape.columns.value();
  const int64_t last_start = columns - lanes;
  for (int64_t column = 0, p = 0; column < columns; ++p) {
    T* target = panel(p);
    for (int64_t v = 0; v < tiling.panels.factor() && column < columns; ++v, column += lanes) {
      const T* source = row + std::min(column, last_start) * column_stride;
      for (int64_t lane = 0; lane < lanes; ++lane) *target++ = source[lane * column_stride];
    }
  }
}

}  // namespace nncc
