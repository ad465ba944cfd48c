// Each two-dimensional transform is two passes through a small buffer on the stack. Only the axis
// being transformed is unrolled: a whole tile would not fit the registers anyway.

#include <bit>
#include <cmath>

#include "schedules/halide/emitter.h"
#include "schedules/templates/winograd.h"
#include "schedules/templates/zero_point.h"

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

/// For integers, the weights at the last point are not scaled like the others, since an int16 could
/// not hold them. Their products are, in the output's matrix.
WinogradMatrices matrices_of(const Winograd& winograd, const WinogradAxis& axis) {
  WinogradMatrices matrices = winograd_matrices(axis.tiles.factor(), axis.taps());
  if (!winograd.is_integer()) return matrices;
  const auto denominator = static_cast<double>(winograd_denominator(axis.points()));
  for (std::vector<double>& row : std::span(matrices.weights).first(axis.points() - 1)) {
    for (double& coefficient : row) coefficient = std::round(coefficient * denominator);
  }
  matrices.output.back().back() *= denominator;
  return matrices;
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

/// [point][output], for one channel of one phase.
Matrix transform_kernels(const Winograd& winograd, const Tensor& weights, int64_t k) {
  const WinogradAxis& y = winograd.y;
  const WinogradAxis& x = winograd.x;
  const Matrix along_y = matrices_of(winograd, y).weights;
  const Matrix along_x = matrices_of(winograd, x).weights;
  const int64_t outputs = weights.sizes().back();
  const int64_t phase = k / winograd.channels();
  const auto add_multiple = [&](std::vector<double>& sums, double coefficient, const auto* values) {
    for (int64_t column = 0; column < outputs; ++column)
      sums[column] += coefficient * static_cast<double>(values[column]);
  };
  Matrix result(winograd.points(), std::vector(outputs, 0.0));
  for (int64_t i = 0; i < y.points(); ++i) {
    Matrix half(x.taps(), std::vector(outputs, 0.0));
    for (int64_t row = 0; row < y.taps(); ++row) {
      for (int64_t column = 0; column < x.taps(); ++column) {
        const int64_t ky = y.start_of(phase / x.phases()) + row * y.stride;
        const int64_t kx = x.start_of(phase % x.phases()) + column * x.stride;
        if (ky >= y.kernel || kx >= x.kernel) continue;
        const int64_t tap = (ky * x.kernel + kx) * winograd.channels() + k % winograd.channels();
        with_storage_type(weights.dtype(), [&]<typename T>(std::type_identity<T>) {
          add_multiple(half[column], along_y[i][row], &weights.elements<T>()[tap * outputs]);
        });
      }
    }
    for (int64_t j = 0; j < x.points(); ++j) {
      for (int64_t tap = 0; tap < x.taps(); ++tap)
        add_multiple(result[i * x.points() + j], along_x[j][tap], half[tap].data());
    }
  }
  return result;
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
        input_transform(matrices_of(winograd, y).input, i, pixel);

    const RDom r = make_loops({Range::upto(vectors.factor()), Range::upto(x.points()),
                               Range::upto(piece.size), Range::upto(y.points()),
                               Range::of_piece(piece), Range::upto(y.phases() * x.phases()), rows});
    const Expr value = input_transform(
        matrices_of(winograd, x).input, r[1],
        [&](int point) -> Expr { return columns(r[0], r[3], r[2], point, r[4], r[5], r[6]); });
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

void transform_winograd_output(Nest& nest, const Winograd& winograd, const Expr& group,
                               const Expr& block, const Expr& panel_group) {
  const WinogradAxis& y = winograd.y;
  const WinogradAxis& x = winograd.x;
  const Split& vectors = winograd.tiling.vectors;
  const int64_t group_vectors = winograd.group_width() / vectors.factor();
  const Expr first_vector = panel_group * number(group_vectors);
  const Range own_vectors = {0, min(number(group_vectors), number(vectors.tiles()) - first_vector)};

  const Var lane("lane"), i("i"), j("j"), vector("vector"), row("row");
  Func columns("columns");
  columns(lane, i, j, vector, row) =
      output_transform(matrices_of(winograd, y).output, i, [&](int point) {
        return nest.load(
            Winograd::product_region(), winograd.is_integer() ? DType::UInt32 : DType::Float32,
            (point * number(x.points()) + j) * number(winograd.product_point_stride()) +
                (row - winograd.first_row(block)) * number(winograd.group_width()) +
                vector * number(vectors.factor()) + lane);
      });

  RDom r = make_loops({Range::upto(vectors.factor()), Range::upto(x.tiles.factor()),
                       Range::upto(y.tiles.factor()), own_vectors, winograd.rows_of(block)});
  const Exprs tile = tile_coordinates(winograd, r[4]);
  const Exprs at = {
      tile[0], tile[1] * number(y.tiles.factor()) + r[2], tile[2] * number(x.tiles.factor()) + r[1],
      group * number(vectors.extent()) + tile_start(vectors, first_vector + r[3]) + r[0]};
  if (y.tiles.tail() != Tail::None) r.where(at[1] < number(y.tiles.extent()));
  const Formula rest = x.tiles.extent() % x.tiles.factor();
  if (x.tiles.tail() != Tail::None)
    r.where(r[1] < number(std::max<int64_t>(rest.lowest(), 1)) || at[2] < number(x.tiles.extent()));
  Expr sum = output_transform(matrices_of(winograd, x).output, r[1], [&](int point) -> Expr {
    return columns(r[0], r[2], point, r[3], r[4]);
  });
  if (winograd.is_integer())
    sum = divide_exactly(sum, winograd_denominator(y.points()) * winograd_denominator(x.points()));
  Emitter(nest, winograd.workload).store(r, 1, at, sum);
  nest.compute_on_stack(columns, r[3]);
  columns.bound(i, 0, number(y.tiles.factor()));
  vectorized(columns, lane, vectors.factor()).unroll(i);
}

std::string transform_winograd_weights(const Winograd& winograd, const Tensor& weights) {
  const ProductTiling& tiling = winograd.tiling;
  const int64_t outputs = weights.sizes().back();
  const int64_t per_word = winograd.elements_per_word();
  const int64_t group_words = tiling.packed_bytes().value() / byte_size(DType::UInt32);
  std::string bytes(winograd.groups * tiling.packed_bytes().value(), '\0');
  std::vector<uint32_t> words(outputs);
  for (int64_t k = 0; k < tiling.shape.depth.value(); ++k) {
    const Matrix first = transform_kernels(winograd, weights, k * per_word);
    const Matrix second =
        per_word > 1 ? transform_kernels(winograd, weights, k * per_word + 1) : Matrix();
    const int64_t row_start = tiling.packed_row_start(k);
    for (int64_t point = 0; point < winograd.points(); ++point) {
      const auto half = [&](const Matrix& values, int64_t column) -> uint32_t {
        return static_cast<uint16_t>(static_cast<int16_t>(values[point][column]));
      };
      for (int64_t column = 0; column < outputs; ++column) {
        words[column] = per_word > 1
                            ? half(first, column) | half(second, column) << 16U
                            : std::bit_cast<uint32_t>(static_cast<float>(first[point][column]));
      }
      for (int64_t group = 0; group < winograd.groups; ++group) {
        pack_row(tiling, &words[group * tiling.shape.columns.value()], 1, [&](int64_t panel) {
          const int64_t panel_group = panel / winograd.panel_groups.factor();
          const int64_t start = winograd.panel_groups.start(panel_group);
          const int64_t index = start * winograd.points() +
                                point * winograd.panel_groups.size(panel_group) + panel - start;
          return reinterpret_cast<uint32_t*>(bytes.data()) + group * group_words +
                 index * tiling.panel_elements().value() + row_start;
        });
      }
    }
  }
  return bytes;
}

}  // namespace nncc
