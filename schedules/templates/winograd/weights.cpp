// The transform of Winograd's weights, where a run does it.

#include "schedules/halide/scalar.h"
#include "schedules/halide/short_floats.h"
#include "schedules/templates/winograd/convolution.h"
#include "schedules/templates/winograd/scaled_sum.h"

namespace nncc {
namespace {

using Data = std::function<Expr(int)>;

/// Row `which` of a matrix whose rows are multiples of 1, p, p * p and so on, for an unrolled loop.
/// The rows of points p and -p share their even and odd parts.
Expr unrolled_row(const Matrix& matrix, const Expr& which, const Data& data) {
  Exprs rows;
  for (const std::vector<double>& row : matrix) {
    std::vector<ScaledSum> parts(2);
    for (int i = 0; i < std::ssize(row); ++i) parts[i % 2].add(row[i], data(i));
    parts[0].add(parts[1].scale, parts[1].value);
    rows.push_back(parts[0].total());
  }
  return mux(which, rows);
}

/// The same for a loop that stays one.
Expr any_row(const Matrix& matrix, const Expr& which, const Data& data) {
  Expr sum;
  for (int i = 0; i < std::ssize(matrix[0]); ++i) {
    const Expr value = data(i);
    Exprs coefficients;
    for (const std::vector<double>& row : matrix)
      coefficients.push_back(Halide::Internal::make_const(value.type(), row[i]));
    const Expr term = value * mux(which, coefficients);
    sum = sum.defined() ? sum + term : term;
  }
  return sum;
}

/// In elements: where a word of channels starts in the originals.
Expr original_position(const Winograd& winograd, const Expr& group, const Expr& panel,
                       const Expr& word) {
  const packing::PanelOrder order = winograd.original_packing().panels.order;
  const Expr row = (group * number(order.panels()) + panel) * number(order.rows) +
                   word * number(winograd.kernel_taps());
  return row * number(order.width() * winograd.elements_per_word());
}

}  // namespace

void transform_winograd_weights(Nest& nest, const Winograd& winograd, const Winograd::Position& at,
                                const Range& panels) {
  const WinogradAxis& y = winograd.y;
  const WinogradAxis& x = winograd.x;
  const int64_t per_word = winograd.elements_per_word();
  const int64_t row_elements = winograd.tiling.panel_width() * per_word;
  const int64_t words = winograd.chunks.factor() / per_word;
  const Split vectors = Split::of(
      row_elements, nest.cpu().lanes(winograd.is_integer() ? DType::Int16 : DType::Float32),
      Tail::Overlap);
  // What is not in the cache yet is written in few streams, one row of points at a time.
  const bool is_cached = winograd.weights == WinogradWeights::ByTask;
  const Halide::RDom r = make_loops(
      {Range::upto(vectors.factor()), Range::upto(x.points()),
       Range::upto(is_cached ? y.points() : 1), Range::upto(vectors.tiles()), Range::upto(words),
       Range::upto(winograd.phases()), Range::upto(is_cached ? 1 : y.points()), panels});
  const Expr point_row = is_cached ? r[2] : r[6];
  const Expr column = tile_start(vectors, r[3]) + r[0];
  const Expr word = r[4];
  const Expr phase = r[5];
  const Expr panel = r[7];

  // Some phases lack their last taps.
  const auto weight = [&](int down, int across) -> Expr {
    const Expr ky =
        y.start_of(phase / number(x.phases()) % number(y.phases())) + number(down * y.stride);
    const Expr kx = x.start_of(phase % number(x.phases())) + number(across * x.stride);
    const Expr tap = flat_index({phase / number(y.phases() * x.phases()),
                                 min(ky, number(y.kernel - 1)), min(kx, number(x.kernel - 1))},
                                {winograd.planes.kernel, y.kernel, x.kernel});
    const Expr stored =
        nest.load(Region::of_operand(1), winograd.workload.operands[1].layout.dtype,
                  original_position(winograd, at.group, panel, at.chunk * number(words) + word) +
                      tap * number(row_elements) + column);
    Expr value = winograd.is_integer() ? Halide::cast<int16_t>(stored)
                                       : convert_half(Halide::Float(32), stored, nest.cpu());
    if (y.phases() * y.taps() == y.kernel && x.phases() * x.taps() == x.kernel) return value;
    const Expr is_missing = ky >= number(y.kernel) || kx >= number(x.kernel);
    // A mask, since a choice would become a branch.
    const Halide::Type bits = Halide::Int(value.type().bits());
    return reinterpret(value.type(), reinterpret(bits, value) & (cast(bits, is_missing) - 1));
  };
  const Matrix along_y = winograd.matrices_of(y).weights;
  Expr value = unrolled_row(winograd.matrices_of(x).weights, r[1], [&](int across) {
    return (is_cached ? unrolled_row : any_row)(along_y, point_row,
                                                [&](int down) { return weight(down, across); });
  });
  if (winograd.weight_type() == DType::Float16)
    value = convert_half(halide_type(DType::Float16), value, nest.cpu());
  nest.store(
      r, 2, winograd.weight_region(),
      winograd.panel_start(at, point_row * number(x.points()) + r[1], panel) * number(per_word) +
          (phase * number(words) + word) * number(row_elements) + column,
      Halide::Internal::common_subexpression_elimination(value));
}

Expr prefetch_winograd_weights(Nest& nest, const Winograd& winograd, const Winograd::Position& at,
                               const Expr& panel, const Expr& stored, const Expr& within) {
  const DType dtype = winograd.workload.operands[1].layout.dtype;
  const int64_t chunk_elements =
      winograd.chunks.factor() * winograd.kernel_taps() * winograd.tiling.panel_width();
  const int64_t stores =
      winograd.points() * winograd.block_rows() * winograd.tiling.panels.factor();
  const Expr is_last = at.chunk == number(winograd.chunk_count() - 1);
  const Expr start = original_position(
      winograd, at.group, panel + select(is_last, number(winograd.blocks.panels.factor()), 0),
      select(is_last, 0, at.chunk + 1) *
          number(winograd.chunks.factor() / winograd.elements_per_word()));
  const int64_t share = ceil_div(chunk_elements, stores);
  const int64_t every = std::max<int64_t>(kCacheLine / byte_size(dtype) / share, 1);
  const Expr fetch =
      nest.prefetch(Region::of_operand(1), dtype, start + (stored + within) * number(share));
  return select(within % number(every) == 0, fetch, Halide::Internal::make_zero(fetch.type()));
}

}  // namespace nncc
