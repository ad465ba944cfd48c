#pragma once

#include <optional>
#include <vector>

#include "compiler/program/view.h"
#include "schedules/region.h"

/// How a phase goes through its tensors from start to end, which lets it be a stage of a pipeline.
/// Its work is a sequence of items, such as pixels, rows or tiles.
namespace nncc {

/// Along one axis of a tensor, item number i of `count` touches `span` positions, from
/// `i * step + offset` on.
struct Reach {
  Dim count = 1;
  int64_t step = 1;
  int64_t offset = 0;
  int64_t span = 1;
};

/// The items as they pass over one dense tensor, which is images of `lines` each. They come in rows
/// of `row_items`, which all touch the same lines.
struct Passage {
  Region region;
  Dim images = 1;
  Dim lines = 1;
  Dim line_bytes = 1;
  /// Of the rows, along the lines of one image.
  Reach rows;
  Dim row_items = 1;
  /// At any size, a line has at most this many bytes for each item of a row.
  int64_t item_bytes = 1;

  /// The first axis has the images, and `reaches` are for those that follow. An item touches all of
  /// any further axes. Empty unless the tensor is dense.
  static std::optional<Passage> over(Region region, const Layout& tensor,
                                     std::vector<Reach> reaches);
  /// The same for a tensor that is matrices of `rows` each, of which an item has `step`.
  static std::optional<Passage> over_rows(Region region, const Layout& tensor, const Dim& matrices,
                                          const Dim& rows, int64_t step);

  /// From the first byte that any `items` in a row touch to the last: a bound for all sizes, and an
  /// estimate for typical ones. The first item's number is a multiple of `items`.
  int64_t most_bytes(int64_t items) const;
  double typical_bytes(int64_t items) const;
  /// The lines that a row of items has in common with the next.
  int64_t shared_lines() const { return std::max<int64_t>(rows.span - rows.step, 0); }
};

/// Each `band_tasks` tasks in a row are a band, and work on `band_items` items.
struct Sweep {
  Dim items = 1;
  int64_t band_items = 1;
  Dim band_tasks = 1;
  /// Absent where the items do not go through that tensor in order.
  std::optional<Passage> read;
  std::optional<Passage> written;

  Dim bands() const { return ceil_div(items, band_items); }
};

}  // namespace nncc
