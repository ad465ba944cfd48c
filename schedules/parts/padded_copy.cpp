#include "schedules/parts/padded_copy.h"

#include "schedules/halide/nest.h"
#include "schedules/halide/scalar.h"
#include "schedules/halide/short_floats.h"
#include "schedules/parts/costs.h"
#include "schedules/parts/row_stride.h"
#include "schedules/parts/zero_point.h"

namespace nncc {
namespace {

/// A task makes one row: the last spatial axis and the channels.
struct RowCopy {
  Layout input;
  Layout padded;
  op::Window window;
  Region target;
  std::optional<op::FromPixels> pixels;
  Region row_padding;

  int64_t channels() const { return padded.sizes.back().value(); }
  int64_t lanes(const Nest& nest) const { return nest.cpu().lanes(padded.dtype); }
  /// That is worth a vector. Narrower elements may fill only part of one.
  static int64_t shortest_run(const Nest& nest) { return nest.cpu().lanes(DType::Float32); }
  Dim width() const { return input.sizes[input.rank() - 2]; }
  Dim row_elements() const { return padded.sizes[input.rank() - 2] * channels(); }

  void fill_with_zeros(Nest& nest, const Formula& first, const Dim& count,
                       const Expr& condition) const {
    if (count == 0) return;
    const Split vectors = Split::of(count, lanes(nest), Tail::Overlap);
    for (const Piece& piece : vectors.pieces()) {
      const Expr begin = number(piece.first_tile());
      const Halide::RDom r =
          make_loops({Range::upto(piece.size()),
                      {begin, begin + select(condition, number(piece.tiles()), 0)}});
      nest.store(r, 0, target,
                 nest.task() * number(row_elements()) + number(first) +
                     tile_start(vectors, piece, r[1]) + r[0],
                 is_byte(padded.dtype) ? convert_integer(nest, input.dtype, padded.dtype,
                                                         load_zero_point(nest, input.dtype))
                                       : Halide::Internal::make_zero(halide_type(padded.dtype)));
    }
  }

  /// `row` has the frame and the row within it.
  Expr convert(Nest& nest, const op::FromPixels& conversion, const Exprs& row, const Expr& pixel,
               const Expr& channel) const {
    const int64_t pixel_bytes = conversion.layout().planes[0].bytes;
    const Expr row_bytes =
        load_row_stride(nest, row_padding, {input.sizes[0], input.sizes[1], width(), pixel_bytes});
    const Expr start = (clamp(row[0], 0, number(input.sizes[0] - 1)) * number(input.sizes[1]) +
                        clamp(row[1], 0, number(input.sizes[1] - 1))) *
                           row_bytes +
                       pixel * number(pixel_bytes);
    Expr value;
    for (int64_t each = 0; each < channels(); ++each) {
      const op::FromPixels::Mix mix = conversion.mix_of(each);
      Expr sum = static_cast<float>(mix.offset);
      for (const auto& [colour, weight] : mix.weights) {
        const int64_t byte = conversion.layout().components[colour].first_byte;
        const Expr stored = nest.load(Region::of_operand(0), DType::UInt8, start + number(byte));
        sum += Halide::cast<float>(stored) * static_cast<float>(weight);
      }
      value = value.defined() ? select(channel == number(each), sum, value) : sum;
    }
    return value;
  }

  void copy(Nest& nest, const Exprs& row, const Expr& condition) const {
    const int64_t own = input.sizes.back().value();
    const bool is_one_run =
        !pixels && channels() > 1 && input.strides.back() == 1 &&
        input.strides.end()[-2] == channels() && own == channels() &&
        (width().is_constant() || (width() * own).lowest() >= shortest_run(nest));
    const Dim run = is_one_run ? width() * own : own;
    const Dim runs = is_one_run ? Dim(1) : width();
    // With a few channels, vectors of pixels are loaded and Halide interleaves them as it stores.
    const bool across_pixels = run.highest() < shortest_run(nest);
    const Split vectors = Split::of(across_pixels ? runs : run, lanes(nest), Tail::Overlap);
    for (const Piece& piece : vectors.pieces()) {
      const Halide::RDom r =
          make_loops({Range::upto(piece.size()),
                      Range::upto(across_pixels ? run + channels() - own : 1),
                      Range::of_piece(piece),
                      {0, select(condition, number(across_pixels ? Dim(1) : runs), 0)}});
      const Expr position = tile_start(vectors, piece, r[2]) + r[0];
      const Expr channel = across_pixels ? r[1] : position;
      copy_element(nest, r, row, across_pixels ? position : r[3], channel,
                   across_pixels ? min(channel, number(run - 1)) : channel);
    }
  }

  void copy_element(Nest& nest, const Halide::RDom& r, const Exprs& row, const Expr& pixel,
                    const Expr& channel, const Expr& source_channel) const {
    const Expr element =
        pixels ? convert(nest, *pixels, row, pixel, channel)
               : nest.load(Region::of_operand(0), input.dtype,
                           offset_of(row, input.strides) + pixel * number(input.strides.end()[-2]) +
                               source_channel * number(input.strides.back()));
    const Expr first =
        nest.task() * number(row_elements()) + number(window.pads_before.back() * channels());
    nest.store(r, 1, target, first + pixel * number(channels()) + channel,
               is_float(padded.dtype) ? convert_half(halide_type(padded.dtype), element, nest.cpu())
                                      : convert_integer(nest, input.dtype, padded.dtype, element));
  }

  Sweep sweep() const {
    const Dim rows = element_count(padded.sizes, 0, padded.rank() - 2);
    Sweep sweep{rows};
    sweep.written =
        Passage::over_rows(target, Layout::dense(padded.dtype, {rows, row_elements()}), 1, rows, 1);
    std::vector<Reach> reaches;
    for (int64_t axis = 1; axis < padded.rank() - 2; ++axis)
      reaches.push_back({padded.sizes[axis], 1, -window.pads_before[axis - 1]});
    if (!pixels && !reaches.empty())
      sweep.read = Passage::over(Region::of_operand(0), input, reaches);
    return sweep;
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
    copy(nest, coordinates, inside);
    fill_with_zeros(nest, row_elements() - after, after, inside);
  }
};

}  // namespace

PaddedCopy plan_padded_copy(const Workload& workload, const op::Window& window, const CpuModel& cpu,
                            Region target) {
  const Layout& input = workload.operands[0].layout;
  return plan_padded_copy(workload, window, cpu, target, input.dtype, input.sizes.back().value());
}

PaddedCopy plan_padded_copy(const Workload& workload, const op::Window& window, const CpuModel& cpu,
                            Region target, DType dtype, int64_t channels) {
  const Layout& input = workload.operands[0].layout;
  Shape sizes = input.sizes;
  sizes.back() = channels;
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    sizes[axis + 1] = sizes[axis + 1] + window.pads_before[axis] + window.pads_after[axis];
  }
  const RowCopy row_copy{input,           Layout::dense(dtype, sizes),
                         window,          target,
                         workload.pixels, Region::of_operand(std::ssize(workload.operands) - 1)};
  const double bytes = typical(row_copy.padded.span_bytes());
  // A pipeline knows best which cache its copy stays in.
  const double whole = workload.strips > 0 ? 0 : bytes;
  const double cycles = 2 * bytes / cpu.l2_bytes_per_cycle + passing_cycles(whole, 2 * whole, cpu);
  Phase phase{element_count(sizes, 0, input.rank() - 2), {{{row_copy}}}, cycles};
  phase.sweep = row_copy.sweep();
  return {row_copy.padded, phase};
}

}  // namespace nncc
