// Depthwise convolution and pooling: each vector of channels slides a window over its own pixels.
// A tile is a run of pixels in one row, which share their loads. Tiles at the left and right
// borders have code of their own, and rows at the top and bottom simply visit fewer kernel rows,
// so the input needs no padded copy.

#include "schedules/halide/dots.h"
#include "schedules/halide/emitter.h"
#include "schedules/halide/scalar.h"
#include "schedules/templates/costs.h"
#include "schedules/templates/declarations.h"

namespace nncc {
namespace {

constexpr int64_t kWidestKernel = 16;
constexpr int64_t kWidestTile = 14;

struct Geometry {
  op::Window window;
  Ints kernel;
  Dim input_width;
  Dim width;

  Formula first_tap(const Formula& x) const {
    return x * window.strides[1] - window.pads_before[1];
  }

  /// For fixed widths.
  bool is_inside(int64_t first_x, int64_t last_x) const {
    return first_tap(first_x).value() >= 0 &&
           first_tap(last_x).value() + window.span(1, kernel[1]) <= input_width.value();
  }

  /// The number of results at the wider of the two side borders.
  int64_t border() const {
    return std::min(width.highest(), ceil_div(std::max(window.pads_before[1], window.pads_after[1]),
                                              window.strides[1]));
  }
};

Geometry geometry_of(const Workload& workload) {
  Geometry geometry{.input_width = workload.operands[0].layout.sizes[2],
                    .width = workload.result.sizes[2]};
  if (const auto* pool = workload.anchor_as<op::Pool>()) {
    geometry.window = pool->window;
    geometry.kernel = pool->kernel;
  } else {
    geometry.window = workload.anchor_as<op::Conv>()->window;
    geometry.kernel = op::kernel_of(workload.operands[1].layout.type());
  }
  return geometry;
}

bool window_applies(const Workload& workload) {
  const DType dtype = workload.operands[0].layout.dtype;
  if (workload.result.rank() != 4 || !workload.result.sizes[3].is_constant() ||
      (dtype != DType::Float32 && !is_byte(dtype)))
    return false;
  const Geometry geometry = geometry_of(workload);
  return geometry.kernel[1] <= kWidestKernel && geometry.border() <= kWidestTile;
}

/// The type in which a window is combined.
DType total_type(const Workload& workload) {
  const auto* pool = workload.anchor_as<op::Pool>();
  const bool is_small_sum = pool != nullptr && pool->kind == op::PoolKind::Sum &&
                            product(pool->kernel) <= INT16_MAX / UINT8_MAX;
  return is_small_sum ? DType::Int16 : workload.computation.result().reduction.value().term->dtype;
}

/// Consecutive tiles of a row that can share their code.
struct Run {
  Formula first_pixel;
  Formula tiles;
  int64_t size = 1;
  /// Which of its taps are on the input is found out at run time.
  bool is_checked = false;
};

/// A task is one row of the result, for one block of channels.
struct SlidingWindow {
  Workload workload;
  Geometry geometry;
  Split vectors;
  Split tiles;
  Split channel_blocks;
  bool is_packed = false;
  /// As they are packed. Integer weights in an int32 fill its lower half, for a Dot of pairs.
  DType weight_type = DType::Float32;

  std::vector<Run> runs() const {
    if (!geometry.input_width.is_constant()) return open_runs();
    std::vector<Run> result;
    bool last_was_inside = false;
    for (int64_t tile = 0; tile < tiles.tiles().value(); ++tile) {
      const int64_t size = tiles.size(tile);
      const bool inside = geometry.is_inside(tiles.start(tile), tiles.start(tile) + size - 1);
      if (inside && last_was_inside && size == result.back().size) {
        result.back().tiles = result.back().tiles + 1;
      } else {
        result.push_back({tiles.start(tile), 1, size});
      }
      last_was_inside = inside;
    }
    return result;
  }

  /// Where the width is known only at run time, the borders go pixel by pixel.
  std::vector<Run> open_runs() const {
    const op::Window& window = geometry.window;
    const Dim& width = geometry.width;
    const Formula left = min(ceil_div(window.pads_before[1], window.strides[1]), width);
    const Formula room =
        geometry.input_width + window.pads_before[1] - window.span(1, geometry.kernel[1]);
    const Dim inside = max(min(room / window.strides[1] + 1, width) - left, 0);
    std::vector<Run> result = {{0, left, 1, true}};
    if (inside != 0) {
      const Split middle = Split::of(inside, tiles.factor());
      for (const Piece& piece : middle.pieces())
        result.push_back(
            {left + piece.first_tile * middle.factor() + piece.offset, piece.tiles, piece.size});
    }
    result.push_back({left + inside, width - left - inside, 1, true});
    std::erase_if(result, [](const Run& run) { return run.tiles.highest() <= 0; });
    return result;
  }

  Expr combine(Nest& nest, const Expr& total, const Expr& element, const Expr& ky, int64_t kx,
               const Expr& vector, const Expr& lane) const {
    if (const auto* pool = workload.anchor_as<op::Pool>()) {
      if (pool->kind != op::PoolKind::Max) return total + cast(total.type(), element);
      return total.type().is_float() ? select(total < element, element, total)
                                     : max(total, element);
    }
    const Expr tap = ky * number(geometry.kernel[1]) + number(kx);
    const Expr position =
        is_packed
            ? (vector * number(product(geometry.kernel)) + tap) * number(vectors.factor()) + lane
            : offset_of({ky, number(kx), 0, tile_start(vectors, vector) + lane},
                        workload.operands[1].layout.strides);
    const Expr weight = nest.load(Region::of_operand(1), weight_type, position);
    if (weight_type == DType::Float32) return total + element * weight;
    const Expr zero = nest.load(Region::of_operand(2), workload.operands[0].layout.dtype, 0);
    const Expr centred = cast(weight.type(), element) - cast(weight.type(), zero);
    return weight_type == DType::Int32 ? add_dot(Dot::Pairs, total, centred, weight)
                                       : total + widening_mul(centred, weight);
  }

  Halide::Func totals(Nest& nest, const Run& run, const Expr& image, const Expr& y) const {
    const op::Window& window = geometry.window;
    const Layout& input = workload.operands[0].layout;
    const Expr top = y * number(window.strides[0]) - number(window.pads_before[0]);
    const auto rows_above = [&](const Dim& limit) {
      const Expr dilation = number(window.dilations[0]);
      return clamp((number(limit) - top + dilation - 1) / dilation, 0, number(geometry.kernel[0]));
    };
    const bool has_border_rows = window.pads_before[0] + window.pads_after[0] > 0;
    const Halide::RDom ky =
        make_loops({has_border_rows ? Range{rows_above(0), rows_above(input.sizes[1])}
                                    : Range::upto(geometry.kernel[0])});

    const Halide::Var lane("lane"), x("x"), vector("vector"), tile("tile");
    Halide::Func result("totals");
    result(lane, x, vector, tile) =
        cast(halide_type(total_type(workload)),
             emit_literal(workload.computation.result().reduction.value().identity()));
    vectorized(result, lane, vectors.factor()).unroll(x);
    Exprs updated;
    bool reads_input = false;
    for (int64_t i = 0; i < run.size; ++i) {
      Expr total = result(lane, x, vector, tile);
      for (int64_t kx = 0; kx < geometry.kernel[1]; ++kx) {
        const Formula first_column =
            geometry.first_tap(run.first_pixel + i) + kx * window.dilations[1];
        if (!run.is_checked &&
            (first_column.highest() < 0 || is_at_most(geometry.input_width, first_column)))
          continue;
        reads_input = true;
        const Expr column = tile * number(run.size * window.strides[1]) + number(first_column);
        const Exprs at = {
            image, top + ky * number(window.dilations[0]),
            run.is_checked ? clamp(column, 0, number(geometry.input_width - 1)) : column,
            tile_start(vectors, vector) + lane};
        const Expr element =
            nest.load(Region::of_operand(0), input.dtype, offset_of(at, input.strides));
        const Expr combined = combine(nest, total, element, ky, kx, vector, lane);
        total = run.is_checked ? select(at[2] == column, combined, total) : combined;
      }
      updated.push_back(Halide::Internal::common_subexpression_elimination(total));
    }
    if (!reads_input) return result;
    result(lane, x, vector, tile) = mux(x, updated);
    vectorized(result.update(), lane, vectors.factor())
        .reorder(lane, x, ky, vector, tile)
        .unroll(x)
        .never_partition_all();
    return result;
  }

  void operator()(Nest& nest) const {
    const Shape& sizes = workload.result.sizes;
    Exprs task(3, 0);
    unflatten(nest.task(), {{{0, sizes[0]}, {1, channel_blocks.tiles()}, {2, sizes[1]}}}, task);
    const Halide::Type reduced =
        halide_type(workload.computation.result().reduction.value().term->dtype);
    for (const Run& run : runs()) {
      const Halide::RDom r =
          make_loops({Range::upto(vectors.factor()), Range::upto(run.size),
                      Range::of_tile(channel_blocks, task[1]), Range::upto(run.tiles)});
      const Halide::Func sums = totals(nest, run, task[0], task[2]);
      const Exprs at = {task[0], task[2], number(run.first_pixel) + r[3] * number(run.size) + r[1],
                        tile_start(vectors, r[2]) + r[0]};
      Emitter(nest, workload).store(r, 1, at, cast(reduced, sums(r[0], r[1], r[2], r[3])));
      nest.compute_in_registers(sums, r[2]);
    }
  }

  /// Gives [vector][tap][lane].
  std::string pack(Tensor weights) const {
    if (weight_type != DType::Float32) {
      Ints values = weights.integers();
      for (int64_t& value : values) value = static_cast<uint16_t>(value);
      weights = Tensor::of_integers(weight_type, weights.sizes(), values);
    }
    const int64_t width = byte_size(weight_type);
    std::string bytes;
    for (int64_t vector = 0; vector < vectors.tiles().value(); ++vector) {
      for (int64_t tap = 0; tap < product(geometry.kernel); ++tap) {
        bytes +=
            weights.bytes().substr((tap * vectors.extent().value() + vectors.start(vector)) * width,
                                   vectors.factor() * width);
      }
    }
    return bytes;
  }
};

}  // namespace

bool depthwise_applies(const Workload& workload, const CpuModel&) {
  const auto* conv = workload.anchor_as<op::Conv>();
  return conv != nullptr && conv->groups == workload.result.sizes.back() &&
         conv->groups == workload.operands[0].layout.sizes.back() && window_applies(workload) &&
         (workload.operands[1].is_constant || !workload.is_integer_product());
}

bool pool_applies(const Workload& workload, const CpuModel&) {
  return workload.anchor_as<op::Pool>() != nullptr && window_applies(workload);
}

Plan plan_sliding_window(const Workload& workload, const CpuModel& cpu, Chooser& chooser) {
  const Shape& sizes = workload.result.sizes;
  int64_t lanes = cpu.lanes * 4 / byte_size(total_type(workload));
  int64_t registers = cpu.registers;
  DType weight_type = DType::Float32;
  if (workload.is_integer_product()) {
    weight_type = cpu.has_pair_dots ? DType::Int32 : DType::Int16;
    lanes =
        chooser.choose("vector_width", {lanes, 2 * lanes}, cpu.has_pair_dots ? lanes : 2 * lanes);
    registers = registers * cpu.lanes / lanes - 2;
  }
  SlidingWindow sliding{workload, geometry_of(workload), Split::of(sizes[3], lanes, Tail::Overlap)};
  sliding.weight_type = weight_type;
  const Geometry& geometry = sliding.geometry;
  const bool has_weights = workload.anchor_as<op::Conv>() != nullptr;
  sliding.is_packed = has_weights && workload.operands[1].is_constant;

  // Beside the totals, registers hold a row of weights and the inputs under it.
  const int64_t fitting =
      std::clamp<int64_t>(registers - (has_weights ? 2 : 1) * geometry.kernel[1], 4, 8);
  sliding.tiles = chooser.split("pixels", sizes[2], {geometry.border(), kWidestTile},
                                Split::balanced(sizes[2], fitting).factor());
  // The input rows of a block should still be in cache for the next row of the result.
  const int64_t vector_bytes = geometry.kernel[0] * geometry.input_width.typical() * lanes *
                               byte_size(workload.operands[0].layout.dtype);
  constexpr int64_t kLeastTasks = 16;
  const int64_t vectors = sliding.vectors.tiles().value();
  const Dim rows = sizes[0] * sizes[1];
  const int64_t for_threads =
      round_up(ceil_div(vectors, ceil_div(kLeastTasks, Split::typical_extent(rows))), 2);
  const int64_t block = std::min(round_up(cpu.l2_bytes / 2 / vector_bytes + 1, 2), for_threads);
  sliding.channel_blocks = chooser.split("channel_block", vectors, {}, block);

  const int64_t taps = product(geometry.kernel);
  const int64_t tap_vectors = (rows * sizes[2]).typical() * vectors * taps;
  const double cycles =
      1.3 * static_cast<double>(tap_vectors) / cpu.fmas_per_cycle + epilogue_cycles(workload, cpu);
  Plan plan{.phases = {{rows * sliding.channel_blocks.tiles(), {{{sliding}}}, cycles}},
            .writes_once = sliding.vectors.tail() == Tail::None};
  if (sliding.is_packed) {
    plan.packings[1] = {vectors * taps * sliding.vectors.factor() * byte_size(weight_type),
                        [sliding](const Tensor& weights) { return sliding.pack(weights); }};
  }
  return plan;
}

}  // namespace nncc
