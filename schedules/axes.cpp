#include "schedules/axes.h"

#include <algorithm>

namespace nncc {

bool is_plain_coordinate(const te::Expr& coordinate, const Shape& extents, const Dim& size) {
  return coordinate->kind == te::Kind::Axis && is_at_most(extents[coordinate->integer], size);
}

void AxisUses::add_strides(Shape strides) {
  strides.resize(extents_.size());
  accesses_.push_back(std::move(strides));
}

void AxisUses::add_expression(const te::Expr& root,
                              const std::function<Layout(te::Source)>& layout_of) {
  for (const te::Expr& node : te::post_order(root)) {
    const Layout layout = node->is_load() ? layout_of(node->source) : Layout();
    Shape strides(extents_.size());
    for (int64_t i = 0; i < std::ssize(node->args); ++i) {
      const te::Expr& arg = node->args[i];
      if (i < layout.rank() && is_plain_coordinate(arg, extents_, layout.sizes[i])) {
        strides[arg->integer] = strides[arg->integer] + layout.strides[i];
      } else if (arg->kind == te::Kind::Axis) {
        pinned_[arg->integer] = true;
      }
    }
    if (node->is_load()) add_strides(strides);
  }
}

void AxisUses::add_leading(const AxisUses& other, int64_t count) {
  for (const Shape& strides : other.accesses_)
    add_strides({strides.begin(), strides.begin() + count});
  for (int64_t axis = 0; axis < count; ++axis) pinned_[axis] = pinned_[axis] || other.pinned_[axis];
}

std::vector<LoopAxis> AxisUses::loops(int64_t first, int64_t last) const {
  std::vector<LoopAxis> result;
  for (int64_t axis = last - 1; axis >= first; --axis) {
    if (extents_[axis] == 1) continue;
    const auto continues = [&](const Shape& strides) {
      return strides[axis] == strides[result[0].axis] * result[0].extent;
    };
    if (!result.empty() && !pinned_[axis] && !pinned_[result[0].axis] &&
        std::ranges::all_of(accesses_, continues)) {
      result[0].extent = result[0].extent * extents_[axis];
    } else {
      result.insert(result.begin(), {axis, extents_[axis]});
    }
  }
  return result;
}

bool AxisUses::is_contiguous(int64_t axis) const {
  return !pinned_[axis] && std::ranges::all_of(accesses_, [&](const Shape& strides) {
    return strides[axis] == 0 || strides[axis] == 1;
  });
}

bool AxisUses::is_transposed(int64_t axis, int64_t across) const {
  return std::ranges::any_of(accesses_, [&](const Shape& strides) {
    return strides[axis] == 1 && strides[across].highest() > 1;
  });
}

}  // namespace nncc
