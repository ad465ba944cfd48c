#pragma once

#include <algorithm>

#include "support/integers.h"

namespace nncc::packing {

/// A matrix as [panel][row][vector][lane]. The last vector overlaps the one before it, and the last
/// panel is filled up with zeros.
struct PanelOrder {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t lanes = 1;
  int64_t vectors = 1;
  /// If above 1, each run of `stream_rows` is dealt out into that many parts, row by row.
  int64_t streams = 1;
  int64_t stream_rows = 1;

  int64_t width() const { return vectors * lanes; }
  int64_t panels() const { return ceil_div(columns, width()); }
  int64_t panel_elements() const { return rows * width(); }
  int64_t elements() const { return panels() * panel_elements(); }

  /// Where a row starts in its panel.
  int64_t row_start(int64_t row) const {
    const int64_t k = row % stream_rows;
    const int64_t steps = stream_rows / streams;
    return (row - k + (k < steps * streams ? k % streams * steps + k / streams : k)) * width();
  }

  /// Copies one row into its place in every panel. `panel(p)` is where the row starts in panel p.
  template <typename T, typename PanelStart>
  void copy_row(const T* row, int64_t column_stride, const PanelStart& panel,
                int64_t target_stride = 1) const {
    for (int64_t column = 0, p = 0; column < columns; ++p) {
      T* target = panel(p);
      for (int64_t v = 0; v < vectors && column < columns; ++v, column += lanes) {
        const T* source = row + std::min(column, columns - lanes) * column_stride;
        for (int64_t lane = 0; lane < lanes; ++lane, target += target_stride)
          *target = source[lane * column_stride];
      }
    }
  }

  auto operator<=>(const PanelOrder&) const = default;
};

}  // namespace nncc::packing
