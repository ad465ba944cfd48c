#pragma once

#include <span>
#include <vector>

#include "compiler/program/view.h"
#include "compiler/te/computation.h"

namespace nncc {

/// A loop over one axis, or over several adjacent ones that every access steps through evenly.
/// Then `axis` is the innermost of them, whose coordinate runs on past its size; the others stay 0.
struct LoopAxis {
  int64_t axis = 0;
  Dim extent = 1;
};

/// How a stage's coordinates turn into addresses: this decides which axes can share a loop.
class AxisUses {
 public:
  explicit AxisUses(Shape extents) : extents_(std::move(extents)), pinned_(extents_.size()) {}

  /// An access at `sum of coordinate * stride`. Axes past the end of `strides` have stride 0.
  void add_strides(Shape strides);
  /// The accesses of `root`, whose sources have these layouts.
  void add_expression(const te::Expr& root, const std::function<Layout(te::Source)>& layout_of);
  /// Adds what `other` knows of the first `count` axes.
  void add_leading(const AxisUses& other, int64_t count);

  /// The fewest loops, outermost first, that cover the axes in [first, last).
  std::vector<LoopAxis> loops(int64_t first, int64_t last) const;
  /// Whether a step along `axis` moves every access by one element or not at all.
  bool is_contiguous(int64_t axis) const;
  /// Whether some access steps through memory by `axis`, while `across` scatters it.
  bool is_transposed(int64_t axis, int64_t across) const;
  /// Whether anything but a plain stride depends on `axis`.
  bool is_pinned(int64_t axis) const { return pinned_[axis]; }

 private:
  Shape extents_;
  std::vector<bool> pinned_;
  std::vector<Shape> accesses_;
};

/// Whether a load's coordinate is an axis that stays within a source's `size`.
bool is_plain_coordinate(const te::Expr& coordinate, const Shape& extents, const Dim& size);

}  // namespace nncc
