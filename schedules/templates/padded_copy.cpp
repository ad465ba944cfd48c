#include "schedules/templates/padded_copy.h"

#include "schedules/halide/nest.h"
#include "schedules/halide/scalar.h"

namespace nncc {
namespace {

/// A task makes one row: the last spatial axis and the channels.
struct RowCopy {
  Layout input;
  Layout padded;
  op::Window window;

  int64_t channels() const { return input.sizes.back(); }
  int64_t width() const { return input.sizes[input.rank() - 2]; }
  int64_t row_elements() const { return padded.sizes[input.rank() - 2] * channels(); }

  void fill_with_zeros(Nest& nest, int64_t first, int64_t count, const Expr& condition) const {
    if (count == 0) return;
    const Split vectors = Split::of(count, nest.cpu().lanes, Tail::Overlap);
    const Halide::RDom r = make_loops(
        {Range::upto(vectors.factor()), {0, select(condition, number(vectors.tiles()), 0)}});
    nest.store(
        r, 0, Region::temporary(),
        nest.task() * number(row_elements()) + number(first) + tile_start(vectors, r[1]) + r[0],
        Halide::Internal::make_zero(halide_type(input.dtype)));
  }

  void copy(Nest& nest, const Expr& source_row, const Expr& condition) const {
    const int64_t lanes = nest.cpu().lanes;
    const int64_t pixel_stride = input.strides[input.rank() - 2];
    const bool is_one_run =
        channels() > 1 && input.strides.back() == 1 && pixel_stride == channels();
    const int64_t run = is_one_run ? width() * channels() : channels();
    const int64_t pixels = is_one_run ? 1 : width();
    // With a few channels, vectors of pixels are loaded and Halide interleaves them as it stores.
    const bool across_pixels = run < lanes;
    const Split vectors = Split::of(across_pixels ? pixels : run, lanes, Tail::Overlap);
    const Halide::RDom r =
        make_loops({Range::upto(vectors.factor()),
                    Range::upto(across_pixels ? run : 1),
                    Range::upto(vectors.tiles()),
                    {0, select(condition, number(across_pixels ? 1 : pixels), 0)}});
    const Expr position = tile_start(vectors, r[2]) + r[0];
    const Expr pixel = across_pixels ? position : r[3];
    const Expr channel = across_pixels ? r[1] : position;
    const Expr element = nest.load(
        Region::of_operand(0), input.dtype,
        source_row + pixel * number(pixel_stride) + channel * number(input.strides.back()));
    const Expr first =
        nest.task() * number(row_elements()) + number(window.pads_before.back() * channels());
    nest.store(r, 1, Region::temporary(), first + pixel * number(channels()) + channel, element);
  }

  void operator()(Nest& nest) const {
    const int64_t row_axes = input.rank() - 2;
    std::vector<LoopAxis> loops;
    for (int64_t axis = 0; axis < row_axes; ++axis) loops.push_back({axis, padded.sizes[axis]});
    Exprs coordinates(input.rank(), 0);
    unflatten(nest.task(), loops, coordinates);
    Expr inside = Halide::Internal::const_true();
    for (int64_t axis = 1; axis < row_axes; ++axis) {
      coordinates[axis] -= number(window.pads_before[axis - 1]);
      inside = inside && coordinates[axis] >= 0 && coordinates[axis] < number(input.sizes[axis]);
    }
    const int64_t after = window.pads_after.back() * channels();
    fill_with_zeros(nest, 0, row_elements(), !inside);
    fill_with_zeros(nest, 0, window.pads_before.back() * channels(), inside);
    copy(nest, offset_of(coordinates, input.strides), inside);
    fill_with_zeros(nest, row_elements() - after, after, inside);
  }
};

}  // namespace

PaddedCopy plan_padded_copy(const Layout& input, const op::Window& window, const CpuModel& cpu) {
  Ints sizes = input.sizes;
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    sizes[axis + 1] += window.pads_before[axis] + window.pads_after[axis];
  }
  const RowCopy row_copy{input, Layout::dense(input.dtype, sizes), window};
  const double cycles =
      2 * static_cast<double>(row_copy.padded.span_bytes()) / cpu.l3_bytes_per_cycle;
  return {row_copy.padded, {product(sizes) / row_copy.row_elements(), {{{row_copy}}}, cycles}};
}

}  // namespace nncc
