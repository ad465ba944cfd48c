// The three steps of a Winograd convolution: the input's transform, the products, and the output's
// transform. Each transform is two passes through a small buffer on the stack. Only the axis being
// transformed is unrolled: a whole tile would not fit the registers anyway.

#include <bit>
#include <cmath>

#include "schedules/halide/emitter.h"
#include "schedules/parts/product_nest.h"
#include "schedules/parts/zero_point.h"
#include "schedules/templates/winograd.h"

namespace nncc {
namespace {

using Halide::Func;
using Halide::RDom;
using Halide::Var;
using Data = std::function<Expr(int)>;

Expr times(const Expr& x, double factor) {
  if (x.type().is_float()) return x * static_cast<float>(factor);
  ensure(factor == std::trunc(factor), "an integer transform has a fraction");
  const Expr magnitude = Halide::Internal::make_const(x.type(), std::abs(factor));
  return factor < 0 ? Halide::Internal::make_zero(x.type()) - x * magnitude : x * magnitude;
}

/// A sum of multiples, kept as `scale * value` so that equal sums at other scales share their code.
struct ScaledSum {
  double scale = 0;
  Expr value;

  void add(double coefficient, const Expr& term) {
    if (coefficient == 0) return;
    if (!value.defined()) {
      *this = {coefficient, term};
    } else if (std::abs(coefficient) == std::abs(scale)) {
      value = coefficient == scale ? value + term : value - term;
    } else {
      value = value + times(term, coefficient / scale);
    }
  }
};

/// Sums terms, starting from one with coefficient 1 if there is any, to save a multiplication.
Expr sum_of(std::vector<ScaledSum> terms) {
  std::ranges::stable_partition(terms, [](const ScaledSum& term) { return term.scale == 1; });
  ScaledSum total;
  for (const ScaledSum& term : terms) total.add(term.scale, term.value);
  return total.scale == 1 ? total.value : times(total.value, total.scale);
}

/// Row `which` of the input transform. The rows of points p and -p share their even and odd parts.
Expr input_transform(const Matrix& matrix, const Expr& which, const Data& data) {
  Exprs rows;
  for (const std::vector<double>& row : matrix) {
    std::vector<ScaledSum> parts(2);
    for (int i = static_cast<int>(row.size()) - 1; i >= 0; --i) parts[i % 2].add(row[i], data(i));
    rows.push_back(sum_of(parts));
  }
  return mux(which, rows);
}

/// Row `which` of the output transform. All rows share the sum and difference of points p and -p.
Expr output_transform(const Matrix& matrix, const Expr& which, const Data& data) {
  Exprs rows;
  for (const std::vector<double>& row : matrix) {
    std::vector<ScaledSum> terms;
    for (int i = 0; i < std::ssize(row); ++i) {
      const bool is_second_of_pair = i > 0 && i % 2 == 0 && i + 1 < std::ssize(row);
      if (!is_second_of_pair) terms.emplace_back();
      terms.back().add(row[i], data(i));
    }
    rows.push_back(sum_of(terms));
  }
  return mux(which, rows);
}

/// The int32 whose product with `divisor` is the uint32 `multiple`, modulo 2^32.
Expr divide_exactly(const Expr& multiple, uint32_t divisor) {
  const int twos = std::countr_zero(divisor);
  const uint32_t odd = divisor >> twos;
  // Newton's iteration doubles the right bits of the inverse, from three.
  uint32_t inverse = odd;
  for (int i = 0; i < 4; ++i) inverse *= 2 - odd * inverse;
  return Halide::reinterpret<int>(multiple * Expr(inverse)) >> twos;
}

/// The image, the tile's row and the tile's column.
Exprs tile_coordinates(const Winograd& winograd, const Expr& row) {
  Exprs coordinates(3, 0);
  unflatten(row,
            {{{0, winograd.workload.result.sizes[0]},
              {1, winograd.y.tiles.tiles()},
              {2, winograd.x.tiles.tiles()}}},
            coordinates);
  return coordinates;
}

/// Cuts `vectors` into chunks whose tiles keep the buffer between the passes small.
Split chunks_of(int64_t vectors, const Winograd& winograd, int64_t lanes) {
  constexpr int64_t kBufferBytes = 10 << 10;
  return Split::balanced(vectors,
                         kBufferBytes / (winograd.points() * lanes * byte_size(DType::Float32)));
}

}  // namespace

void transform_winograd_input(Nest& nest, const Winograd& winograd, const Expr& group,
                              const Expr& block, const Range& rows) {
  const WinogradAxis& y = winograd.y;
  const WinogradAxis& x = winograd.x;
  const Layout& input = winograd.workload.operands[0].layout;
  const Split vectors = Split::of(winograd.channels(),
                                  nest.cpu().lanes * winograd.elements_per_word(), Tail::Overlap);
  const Split chunks = chunks_of(vectors.tiles().value(), winograd,
                                 ceil_div(vectors.factor(), winograd.elements_per_word()));

  for (const Piece& piece : chunks.pieces()) {
    const Var lane("lane"), i("i"), vector("vector"), j("j"), chunk("chunk"), phase("phase"),
        row("row");
    const auto channel = [&](const Expr& of_chunk, const Expr& of_vector, const Expr& of_lane) {
      return tile_start(vectors, of_chunk * number(chunks.factor()) + of_vector) + of_lane;
    };
    const Exprs tile = tile_coordinates(winograd, row);
    const auto position = [](const WinogradAxis& axis, const Expr& of_tile, const Expr& point,
                             const Expr& of_phase) {
      return (of_tile * number(axis.tiles.factor()) + point) * number(axis.stride) +
             axis.start_of(of_phase) - number(axis.pad_before);
    };
    // Padding is read from the nearest pixel and masked off, which needs no branches.
    const auto pixel = [&](int point) {
      const Expr at_y = position(y, tile[1], point, phase / number(x.phases()));
      const Expr at_x = position(x, tile[2], j, phase % number(x.phases()));
      const Exprs at = {tile[0], clamp(at_y, 0, number(y.input_size - 1)),
                        clamp(at_x, 0, number(x.input_size - 1)),
                        group * number(winograd.channels()) + channel(chunk, vector, lane)};
      const Expr mask = Halide::cast<int>(at[1] != at_y || at[2] != at_x) - 1;
      const Expr element =
          nest.load(Region::of_operand(0), input.dtype, offset_of(at, input.strides));
      if (winograd.is_integer())
        return convert_integer(nest, input.dtype, DType::Int16, element) &
               Halide::cast<int16_t>(mask);
      return Halide::reinterpret<float>(Halide::reinterpret<int>(element) & mask);
    };
    Func columns("columns");
    columns(lane, i, vector, j, chunk, phase, row) =
        input_transform(winograd.matrices_of(y).input, i, pixel);

    const RDom r = make_loops({Range::upto(vectors.factor()), Range::upto(x.points()),
                               Range::upto(piece.size), Range::upto(y.points()),
                               Range::of_piece(piece), Range::upto(y.phases() * x.phases()), rows});
    const Expr value = input_transform(winograd.matrices_of(x).input, r[1], [&](int point) -> Expr {
      return columns(r[0], r[3], r[2], point, r[4], r[5], r[6]);
    });
    nest.store(r, 1, winograd.input_region(),
               (winograd.input_row(group, block, r[6]) +
                (r[3] * number(x.points()) + r[1]) * number(winograd.input_point_stride())) *
                       number(winograd.elements_per_word()) +
                   r[5] * number(winograd.channels()) + channel(r[4], r[2], r[0]),
               value);
    nest.compute_on_stack(columns, r[4]);
    vectorized(columns, lane, vectors.factor()).unroll(i);
  }
}

void multiply_winograd_points(Nest& nest, const Winograd& winograd) {
  const Winograd::Position at = winograd.position_of(nest);
  const ProductTiling& tiling = winograd.tiling;
  const Range panels = Range::of_tile(winograd.panel_groups, at.panel_group);
  ProductAccess access{.left_region = winograd.input_region(),
                       .right_region = Region::of_operand(1)};
  access.left_start = [&](const Expr& point, const TileRow& row, const Exprs&) {
    return point * number(winograd.input_point_stride()) +
           winograd.input_row(at.group, at.block, row.index());
  };
  access.panel_start = [&](const Expr& point, const Expr& panel) {
    const Expr first =
        (at.group * number(tiling.panels.tiles()) + panels.begin) * number(winograd.points());
    return (first + point * (panels.end - panels.begin) + panel - panels.begin) *
           number(tiling.panel_elements());
  };
  access.prefetch_tiles = winograd.prefetches ? winograd.blocks.factor() : 0;
  // Vectors are stored side by side, so that an overlapping last one needs no care here.
  access.store = [&](const Halide::RDom& loops, const Expr& point, const TileRow& row, const Expr&,
                     const Expr& sum) {
    const Expr column = (loops[4] - panels.begin) * number(tiling.panel_width()) +
                        loops[1] * number(tiling.vectors.factor()) + loops[0];
    nest.store(loops, 2, Winograd::product_region(),
               point * number(winograd.product_point_stride()) +
                   (row.index() - winograd.first_row(at.block)) * number(winograd.group_width()) +
                   column,
               sum);
  };
  add_product(nest, tiling, access, Range::upto(winograd.points()), panels,
              Range::of_tile(winograd.blocks, at.block));
}

void transform_winograd_output(Nest& nest, const Winograd& winograd) {
  const Winograd::Position task = winograd.position_of(nest);
  const WinogradAxis& y = winograd.y;
  const WinogradAxis& x = winograd.x;
  const Split& vectors = winograd.tiling.vectors;
  const int64_t group_vectors = winograd.group_width() / vectors.factor();
  const Expr first_vector = task.panel_group * number(group_vectors);
  const Range own_vectors = {0, min(number(group_vectors), number(vectors.tiles()) - first_vector)};

  const Var lane("lane"), i("i"), j("j"), vector("vector"), row("row");
  Func columns("columns");
  columns(lane, i, j, vector, row) =
      output_transform(winograd.matrices_of(y).output, i, [&](int point) {
        return nest.load(
            Winograd::product_region(), winograd.is_integer() ? DType::UInt32 : DType::Float32,
            (point * number(x.points()) + j) * number(winograd.product_point_stride()) +
                (row - winograd.first_row(task.block)) * number(winograd.group_width()) +
                vector * number(vectors.factor()) + lane);
      });

  RDom r = make_loops({Range::upto(vectors.factor()), Range::upto(x.tiles.factor()),
                       Range::upto(y.tiles.factor()), own_vectors, winograd.rows_of(task.block)});
  const Exprs tile = tile_coordinates(winograd, r[4]);
  const Exprs at = {
      tile[0], tile[1] * number(y.tiles.factor()) + r[2], tile[2] * number(x.tiles.factor()) + r[1],
      task.group * number(vectors.extent()) + tile_start(vectors, first_vector + r[3]) + r[0]};
  if (y.tiles.tail() != Tail::None) r.where(at[1] < number(y.tiles.extent()));
  const Formula rest = x.tiles.extent() % x.tiles.factor();
  if (x.tiles.tail() != Tail::None)
    r.where(r[1] < number(std::max<int64_t>(rest.lowest(), 1)) || at[2] < number(x.tiles.extent()));
  Expr sum = output_transform(winograd.matrices_of(x).output, r[1], [&](int point) -> Expr {
    return columns(r[0], r[2], point, r[3], r[4]);
  });
  if (winograd.is_integer())
    sum = divide_exactly(sum, winograd_denominator(y.points()) * winograd_denominator(x.points()));
  Emitter(nest, winograd.workload).store(r, 1, at, sum);
  nest.compute_on_stack(columns, r[3]);
  columns.bound(i, 0, number(y.tiles.factor()));
  vectorized(columns, lane, vectors.factor()).unroll(i);
}

}  // namespace nncc
