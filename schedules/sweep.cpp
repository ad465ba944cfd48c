#include "schedules/sweep.h"

#include "compiler/types/split.h"

namespace nncc {
namespace {

/// Whether no run of `items` starts within one row and ends within another.
bool keeps_to_rows(const Passage& passage, int64_t items) {
  if (!passage.row_items.is_constant()) return items == 1;
  const int64_t row_items = passage.row_items.value();
  return items % row_items == 0 || row_items % items == 0;
}

}  // namespace

std::optional<Passage> Passage::over(Region region, const Layout& tensor,
                                     std::vector<Reach> reaches) {
  if (!tensor.is_dense()) return std::nullopt;
  int64_t axis = 1;
  // A sequence is a picture of one row, and is passed along its length.
  for (; reaches.size() > 1 && reaches[0].count == 1 && tensor.sizes[axis] == 1; ++axis)
    reaches.erase(reaches.begin());
  const int64_t element = byte_size(tensor.dtype);
  const int64_t end = axis + std::ssize(reaches);
  Passage passage{region, tensor.sizes[0], tensor.sizes[axis],
                  element_count(tensor.sizes, axis + 1, tensor.rank()) * element, reaches[0]};
  passage.item_bytes = element_count(tensor.sizes, end, tensor.rank()).highest() * element;
  for (const Reach& inner : std::span(reaches).subspan(1)) {
    const Dim& size = tensor.sizes[++axis];
    passage.row_items = passage.row_items * inner.count;
    passage.item_bytes *= size == inner.count * inner.step ? inner.step : inner.step + inner.span;
  }
  if (passage.row_items.is_constant())
    passage.item_bytes = ceil_div(passage.line_bytes.highest(), passage.row_items.value());
  return passage;
}

std::optional<Passage> Passage::over_rows(Region region, const Layout& tensor, const Dim& matrices,
                                          const Dim& rows, int64_t step) {
  const Layout as_matrices = Layout::dense(tensor.dtype, {matrices, rows, tensor.sizes.back()});
  if (!tensor.is_dense() || as_matrices.count() != tensor.count()) return std::nullopt;
  return over(region, as_matrices, {{ceil_div(rows, step), step, 0, step}});
}

int64_t Passage::most_bytes(int64_t items) const {
  // From the last row of an image to the first of the next may be further than a step.
  const bool has_gaps =
      images.highest() > 1 && (rows.offset != 0 || !is_at_most(lines, rows.count * rows.step));
  const int64_t gap = has_gaps ? rows.span + std::abs(rows.offset) : 0;
  const int64_t pitch = rows.step + ceil_div(gap, std::max<int64_t>(rows.count.lowest(), 1));
  const int64_t line = line_bytes.highest();
  const int64_t onwards = keeps_to_rows(*this, items)
                              ? (items / row_items.highest() - 1) * pitch * line
                              : items * pitch * item_bytes + pitch * line;
  return std::min(std::max<int64_t>(onwards, 0) + (rows.span + gap) * line,
                  (images * lines).highest() * line);
}

double Passage::typical_bytes(int64_t items) const {
  const int64_t whole_rows = ceil_div(items, Split::typical_extent(row_items));
  const int64_t onwards = whole_rows - (keeps_to_rows(*this, items) ? 1 : 0);
  return static_cast<double>(std::min(onwards * rows.step + rows.span, (images * lines).typical()) *
                             line_bytes.typical());
}

}  // namespace nncc
