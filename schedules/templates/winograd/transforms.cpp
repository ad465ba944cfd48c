// The three steps of a Winograd convolution: the input's transform, the products, and the output's
// transform. Each transform is two passes through a small buffer on the stack. Only the axis being
// transformed is unrolled: a whole tile would not fit the registers anyway.

#include <bit>
#include <cmath>

#include "schedules/halide/emitter.h"
#include "schedules/halide/scalar.h"
#include "schedules/halide/short_floats.h"
#include "schedules/parts/product_nest.h"
#include "schedules/parts/zero_point.h"
#include "schedules/templates/winograd/convolution.h"
#include "schedules/templates/winograd/scaled_sum.h"

namespace nncc {
namespace {

using Halide::RDom;
using Halide::Var;
using Data = std::function<Expr(int)>;

/// Sums terms, starting from one with coefficient 1 if there is any, to save a multiplication.
Expr sum_of(std::vector<ScaledSum> terms) {
  std::ranges::stable_partition(terms, [](const ScaledSum& term) { return term.scale == 1; });
  ScaledSum total;
  for (const ScaledSum& term : terms) total.add(term.scale, term.value);
  return total.total();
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

/// Cuts `vectors` into chunks whose tiles keep the buffer between the passes small.
Split chunks_of(int64_t vectors, const Winograd& winograd, int64_t lanes) {
  constexpr int64_t kBufferBytes = 10 << 10;
  return Split::balanced(
      vectors, kBufferBytes / (winograd.points() * lanes * byte_size(winograd.transformed_type())));
}

}  // namespace

Expr Winograd::load_padded(Nest& nest, const Expr& picture, const Expr& plane_tap,
                           const Exprs& within, Halide::Type type) const {
  if (padded) {
    const Exprs pixel = {picture, within[0] + number(y.pad_before),
                         within[1] + number(x.pad_before), 0};
    // The channels run on into the next pixels.
    return nest.load(padded_region(), padded->dtype, offset_of(pixel, padded->strides) + within[2]);
  }
  // Padding is read from the nearest pixel and masked off, which needs no branches.
  const Layout& input = workload.operands[0].layout;
  const Expr plane = planes.under(picture, plane_tap);
  const Expr nearest_plane = clamp(plane, 0, number(planes.input_size - 1));
  const Exprs nearest = {clamp(within[0], 0, number(y.input_size - 1)),
                         clamp(within[1], 0, number(x.input_size - 1)), within[2]};
  const Expr mask = Halide::cast<int>(nearest[0] != within[0] || nearest[1] != within[1] ||
                                      nearest_plane != plane) -
                    1;
  const Expr element =
      nest.load(Region::of_operand(0), input.dtype,
                offset_of(planes.in_input(picture, nearest_plane, nearest), input.strides));
  if (is_integer())
    return convert_integer(nest, input.dtype, DType::Int16, element) & Halide::cast<int16_t>(mask);
  const Halide::Type bits = Halide::Int(element.type().bits());
  return convert_half(
      type, reinterpret(element.type(), reinterpret(bits, element) & cast(bits, mask)), nest.cpu());
}

WinogradOutputs::WinogradOutputs(Nest& nest, const Winograd& winograd, bool are_rough)
    : winograd(winograd), task(winograd.position_of(nest)) {
  const Split& rows = winograd.y.tiles;
  const Split& columns = winograd.x.tiles;
  const Split& vectors = winograd.tiling.vectors;
  const int64_t group_vectors = winograd.group_width() / vectors.factor();
  first_vector = task.panel_group * number(group_vectors);
  const Range own_vectors = {0, min(number(group_vectors), number(vectors.tiles()) - first_vector)};
  Range tiles = winograd.rows_of(task.block);
  if (winograd.chunk_count() > 1)
    tiles.end = select(task.chunk == number(winograd.chunk_count() - 1), tiles.end, tiles.begin);
  loops = make_loops({Range::upto(vectors.factor()), Range::upto(columns.factor()),
                      Range::upto(rows.factor()), own_vectors, tiles});
  if (!winograd.is_integer()) {
    const Expr mark = nest.load(winograd.input_region(), signed_integer_of(winograd.word_bytes()),
                                winograd.mark_of(task, loops[4]));
    loops.where(are_rough ? mark < 0 : mark >= 0);
  }
  const Exprs at = coordinates(variables_of(loops));
  const Dim* const sizes = &winograd.workload.result.sizes.end()[-3];
  if (sizes[0] % (rows.factor() * winograd.y.dilation) != 0) loops.where(at[1] < number(sizes[0]));
  if (winograd.x.dilation > 1) {
    loops.where(at[2] < number(sizes[1]));
  } else if (columns.tail() != Tail::None) {
    loops.where(loops[1] < number(std::max<int64_t>(columns.rest().lowest(), 1)) ||
                at[2] < number(columns.extent()));
  }
}

Exprs WinogradOutputs::coordinates(const Exprs& point) const {
  const Split& vectors = winograd.tiling.vectors;
  const Exprs tile = winograd.tile_coordinates(task, point[4]);
  return {tile[0], winograd.y.position(tile[1], point[2]), winograd.x.position(tile[2], point[1]),
          task.group * number(vectors.extent()) + tile_start(vectors, first_vector + point[3]) +
              point[0]};
}

void WinogradOutputs::store(Nest& nest, const Expr& sum) const {
  const Exprs at = coordinates(variables_of(loops));
  Emitter(nest, winograd.workload)
      .store(loops, 1, winograd.planes.in_result(at[0], {at[1], at[2], at[3]}), sum);
}

void transform_winograd_input(Nest& nest, const Winograd& winograd, const Winograd::Position& at,
                              const Range& rows) {
  const WinogradAxis& y = winograd.y;
  const WinogradAxis& x = winograd.x;
  const Split vectors = Split::of(winograd.joined_channels(),
                                  nest.cpu().lanes(winograd.transformed_type()), Tail::Overlap);
  const Split chunks = chunks_of(vectors.tiles().value(), winograd, vectors.factor());
  const int64_t joined = winograd.joined_phases();

  for (const Piece& piece : chunks.pieces()) {
    const Var lane("lane"), i("i"), vector("vector"), j("j"), chunk("chunk"), phase("phase"),
        row("row");
    const auto channel = [&](const Expr& of_chunk, const Expr& of_vector, const Expr& of_lane) {
      return tile_start(vectors, of_chunk * number(chunks.factor()) + of_vector) + of_lane;
    };
    const Exprs tile = winograd.tile_coordinates(at, row);
    const auto position = [](const WinogradAxis& axis, const Expr& of_tile, const Expr& point,
                             const Expr& of_phase) {
      return axis.under(axis.position(of_tile, point), axis.start_of(of_phase));
    };
    const Expr first = phase * number(joined);
    const auto pixel = [&](int point) {
      return winograd.load_padded(
          nest, tile[0], first / number(y.phases() * x.phases()),
          {position(y, tile[1], point, first / number(x.phases()) % number(y.phases())),
           position(x, tile[2], j, first % number(x.phases())),
           at.group * number(winograd.channels()) + channel(chunk, vector, lane)},
          arithmetic_type(winograd.transformed_type(), nest.cpu()));
    };
    Tile columns("columns",
                 {{lane, vectors.factor(), Tile::Loop::Vectorized},
                  {i, y.points()},
                  {vector, piece.size(), Tile::Loop::Serial},
                  {j, x.points(), Tile::Loop::Serial}},
                 {chunk, phase, row});
    columns.define(input_transform(winograd.matrices_of(y).input, i, pixel));

    const RDom r =
        make_loops({Range::upto(vectors.factor()), Range::upto(x.points()),
                    Range::upto(piece.size()), Range::upto(y.points()), Range::of_piece(piece),
                    Range::upto(winograd.phases() / joined), rows});
    const Expr value = input_transform(winograd.matrices_of(x).input, r[1], [&](int point) -> Expr {
      return columns.at({r[0], r[3], r[2], point}, {r[4], r[5], r[6]});
    });
    nest.store(r, 1, winograd.input_region(),
               winograd.input_vector(at, r[6], r[3] * number(x.points()) + r[1],
                                     r[5] * number(joined), channel(r[4], r[2], 0)) +
                   r[0],
               value);
    nest.compute_on_stack(columns, r[4]);
  }
}

void multiply_winograd_points(Nest& nest, const Winograd& winograd) {
  const Winograd::Position at = winograd.position_of(nest);
  const ProductTiling& tiling = winograd.tiling;
  const Range panels = Range::of_tile(winograd.blocks.panels, at.panel_group);
  ProductAccess access{.left_region = winograd.input_region(),
                       .right_region = winograd.weight_region()};
  access.left_start = [&](const Expr& point, const TileRow& row, const Exprs&) {
    return (at.chunk * number(winograd.points()) + point) * number(winograd.input_point_stride()) +
           winograd.input_row(at, row.index());
  };
  access.panel_start = [&](const Expr& point, const Expr& panel) {
    return winograd.panel_start(at, point, panel);
  };
  access.prefetch_tiles = winograd.blocks.prefetches ? winograd.blocks.tiles.factor() : 0;
  // Vectors are stored side by side, so that an overlapping last one needs no care here.
  const auto position = [&](const Expr& point, const Expr& row, const Expr& panel,
                            const Expr& within) {
    return point * number(winograd.product_point_stride()) +
           (row - winograd.first_row(at.block)) * number(winograd.group_width()) +
           (panel - panels.begin) * number(tiling.panel_width()) + within;
  };
  // The chunks of a long sum, or of one in float16, are its blocks.
  const bool has_chunks = winograd.chunk_count() > 1;
  const bool has_blocks = has_chunks && !winograd.is_integer() &&
                          (tiling.shape.sum == DType::Float16 ||
                           kProductBlocking.is_long(winograd.chunk_count() * tiling.shape.depth));
  if (has_chunks && !has_blocks) {
    access.resumed_sum = [&](const Expr& point, const TileRow& row, const Expr& panel,
                             const Expr& within) {
      return nest.load(Winograd::product_region(), tiling.shape.sum,
                       position(point, row.index(), panel, within));
    };
  }
  access.store = [&](const Halide::RDom& loops, const Expr& point, const TileRow& row, const Expr&,
                     const Expr& sum) {
    const Expr own = position(point, row.index(), loops[4],
                              loops[1] * number(tiling.vectors.factor()) + loops[0]);
    Expr total = sum;
    if (has_blocks)
      total += nest.load_as(sum.type(), Winograd::product_region(), tiling.shape.sum, own);
    if (winograd.weights == WinogradWeights::ByTask) {
      const Expr in_block =
          point * number(winograd.block_rows()) + row.first - winograd.first_row(at.block);
      total = after(prefetch_winograd_weights(
                        nest, winograd, at, loops[4], in_block * number(tiling.panels.factor()),
                        row.within * number(tiling.panels.factor()) + loops[1]),
                    total);
    }
    nest.store(loops, 2, Winograd::product_region(), own, total);
  };
  add_product(nest, tiling, access, Range::upto(winograd.points()), panels,
              Range::of_tile(winograd.blocks.tiles, at.block));
}

void transform_winograd_output(Nest& nest, const Winograd& winograd) {
  const WinogradAxis& y = winograd.y;
  const WinogradAxis& x = winograd.x;
  const int64_t lanes = winograd.tiling.vectors.factor();
  const WinogradOutputs outputs(nest, winograd, /*are_rough=*/false);

  const Var lane("lane"), i("i"), j("j"), vector("vector"), row("row");
  Tile columns("columns",
               {{lane, lanes, Tile::Loop::Vectorized},
                {i, y.tiles.factor()},
                {j, x.points(), Tile::Loop::Serial}},
               {vector, row});
  columns.define(output_transform(winograd.matrices_of(y).output, i, [&](int point) {
    const DType dtype = winograd.is_integer() ? DType::UInt32 : winograd.tiling.shape.sum;
    return nest.load_as(
        arithmetic_type(dtype, nest.cpu()), Winograd::product_region(), dtype,
        (point * number(x.points()) + j) * number(winograd.product_point_stride()) +
            (row - winograd.first_row(outputs.task.block)) * number(winograd.group_width()) +
            vector * number(lanes) + lane);
  }));

  const RDom& r = outputs.loops;
  Expr sum = output_transform(winograd.matrices_of(x).output, r[1], [&](int point) -> Expr {
    return columns.at({r[0], r[2], point}, {r[3], r[4]});
  });
  if (winograd.is_integer())
    sum = divide_exactly(sum, winograd_denominator(y.points()) * winograd_denominator(x.points()));
  outputs.store(nest, sum);
  nest.compute_on_stack(columns, r[3]);
}

}  // namespace nncc
