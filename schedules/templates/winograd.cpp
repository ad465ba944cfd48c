#include "schedules/templates/winograd.h"

#include "schedules/parts/integer_words.h"
#include "schedules/templates/declarations.h"

namespace nncc {
namespace {

/// An odd number of cache lines: rows at such a stride do not compete for one cache set.
int64_t spread_stride(int64_t elements, DType dtype) {
  const int64_t per_line = kCacheLine / byte_size(dtype);
  const int64_t lines = ceil_div(elements, per_line);
  return (lines % 2 == 0 ? lines + 1 : lines) * per_line;
}

constexpr int64_t kMostParts = 3;

/// A convolution, and the type that its weights are transformed to.
struct Problem : Workload {
  DType weight_type = DType::Float32;
  bool sums_in_halves = false;

  /// With up to four taps, transformed integers are at most 256 times as large, and fit an int16.
  int64_t most_taps() const {
    return is_integer_product() || sums_in_halves ? 4 : kLargestWinogradTile - 1;
  }
};

Problem with_weight_type(const Workload& workload, DType weight_type, const CpuModel& cpu) {
  return {workload, weight_type, weight_type == DType::Float16 && cpu.computes_in_halves()};
}

/// Float16 halves the bytes of the weights, but a CPU may have to convert them.
std::vector<DType> weight_types(const Workload& workload, const CpuModel& cpu) {
  if (workload.is_integer_product()) return {DType::Int16};
  if (term_type(workload) == DType::Float32) return {DType::Float32};
  if (cpu.computes_in_halves()) return {DType::Float16};
  return {DType::Float16, DType::Float32};
}

/// The kernel is cut into parts of at most `part` taps.
WinogradAxis describe_axis(const Workload& workload, int64_t axis, int64_t tile, int64_t part) {
  const op::Window& window = workload.anchor_as<op::Conv>()->window;
  const Split tiles = Split::of(workload.result.sizes[axis + 1], tile);
  WinogradAxis described{
      {window.strides[axis], workload.operands[1].layout.sizes[axis].value(), tiles.factor()},
      workload.operands[0].layout.sizes[axis + 1],
      window.pads_before[axis],
      tiles};
  described.parts = ceil_div(described.taps(), part);
  return described;
}

/// Of the longer axis, and in one part.
int64_t whole_taps(const Workload& workload) {
  return std::max(describe_axis(workload, 0, 1, kMaxElements).taps(),
                  describe_axis(workload, 1, 1, kMaxElements).taps());
}

FactorRange tile_range(const Problem& workload, int64_t axis, int64_t part) {
  const int64_t taps = describe_axis(workload, axis, 1, part).taps();
  int64_t points = workload.sums_in_halves ? kLargestHalfTile : kLargestWinogradTile;
  // The division loses three bits for each axis of six points, and one for a smaller.
  if (workload.is_integer_product())
    points =
        workload.operands[1].bounds.sum_bits <= 25 ? kLargestIntegerTile : kLargestIntegerTile - 1;
  return {1, taps == 1 ? 1 : points + 1 - taps};
}

Winograd with_tile(const Problem& workload, int64_t height, int64_t width, int64_t part,
                   const CpuModel& cpu, Chooser& chooser) {
  Winograd winograd{workload, describe_axis(workload, 0, height, part),
                    describe_axis(workload, 1, width, part),
                    workload.anchor_as<op::Conv>()->groups};
  const MultiplyUnit& unit =
      winograd.is_integer() ? short_unit(cpu) : float_unit(cpu, term_type(workload));
  ProductShape shape{
      .batches = winograd.points(),
      .rows = workload.result.sizes[0] * winograd.y.tiles.tiles() * winograd.x.tiles.tiles(),
      .columns = workload.result.sizes.back() / winograd.groups,
      .depth = winograd.y.phases() * winograd.x.phases() * winograd.channels() / unit.word_depth(),
      .left = packing::Words{unit.word_depth(), unit.left}.word(),
      .right = packing::Words{unit.word_depth(), workload.weight_type}.word(),
      .sum = unit.sum};
  Multiplier multiplier = Multiplier::of(unit, cpu);
  if (winograd.is_integer()) multiplier = choose_vector_width(shape, multiplier, chooser);
  winograd.tiling = choose_tiling(shape, multiplier, chooser);
  winograd.blocks = choose_blocks(winograd.as_tiled(), cpu, chooser);
  return winograd;
}

/// The tile that the model expects to be fastest, among those of the given heights.
Winograd best_tile(const Problem& workload, FactorRange heights, int64_t part,
                   const CpuModel& cpu) {
  std::vector<Winograd> candidates;
  for (const Split& rows :
       candidate_splits(Split::typical_extent(workload.result.sizes[1]), heights)) {
    for (const Split& columns : candidate_splits(Split::typical_extent(workload.result.sizes[2]),
                                                 tile_range(workload, 1, part))) {
      Chooser defaults;
      candidates.push_back(
          with_tile(workload, rows.factor(), columns.factor(), part, cpu, defaults));
    }
  }
  return *std::ranges::min_element(
      candidates, {}, [&](const Winograd& candidate) { return winograd_cost(candidate, cpu); });
}

int64_t choose_part(const Problem& workload, const CpuModel& cpu, Chooser& chooser) {
  constexpr int64_t kShortest = 3;
  const int64_t taps = whole_taps(workload);
  if (taps <= kShortest + 1) return taps;
  Ints parts;
  for (int64_t count = kMostParts; count > 0; --count) {
    const int64_t part = std::max(ceil_div(taps, count), kShortest);
    if (part <= workload.most_taps() && std::ranges::count(parts, part) == 0) parts.push_back(part);
  }
  const auto cycles = [&](int64_t part) {
    return winograd_cost(best_tile(workload, tile_range(workload, 0, part), part, cpu), cpu);
  };
  return chooser.choose("part", parts, std::ranges::min(parts, {}, cycles), Affects::Packing);
}

Problem choose_weight_type(const Workload& workload, const CpuModel& cpu, Chooser& chooser) {
  const std::vector<DType> types = weight_types(workload, cpu);
  const auto cycles = [&](DType dtype) {
    const Problem problem = with_weight_type(workload, dtype, cpu);
    Chooser defaults;
    const int64_t part = choose_part(problem, cpu, defaults);
    return winograd_cost(best_tile(problem, tile_range(problem, 0, part), part, cpu), cpu);
  };
  if (workload.is_integer_product() || term_type(workload) != DType::Float16)
    return with_weight_type(workload, types[0], cpu);
  Ints bits;
  for (const DType dtype : types) bits.push_back(8 * byte_size(dtype));
  const DType fastest = std::ranges::min(types, {}, cycles);
  const bool is_half =
      chooser.choose("weight_bits", bits, 8 * byte_size(fastest), Affects::Packing) == 16;
  return with_weight_type(workload, is_half ? DType::Float16 : DType::Float32, cpu);
}

/// Has `step` work on the rows of the input that are a task's own.
Step for_input(const Winograd& winograd, decltype(&transform_winograd_input) step) {
  return [winograd, step](Nest& nest) {
    if (!winograd.blocks.shares_input) {
      const Winograd::Position at = winograd.position_of(nest);
      return step(nest, winograd, at.group, at.block, winograd.rows_of(at.block));
    }
    Exprs task(2, 0);
    unflatten(nest.task(), {{{0, winograd.groups}, {1, winograd.tiling.shape.rows}}}, task);
    step(nest, winograd, winograd.groups > 1 ? task[0] : 0, 0, Range::only(task[1]));
  };
}

}  // namespace

int64_t Winograd::input_row_stride() const {
  const int64_t depth = tiling.shape.depth.value();
  return depth * word_bytes() % (16 * kCacheLine) == 0 ? spread_stride(depth, tiling.shape.left)
                                                       : depth;
}

int64_t Winograd::input_point_stride() const {
  return spread_stride(
      (blocks.shares_input ? tiling.shape.rows.highest() : block_rows()) * input_row_stride(),
      tiling.shape.left);
}

int64_t Winograd::product_point_stride() const {
  return spread_stride(block_rows() * group_width(), tiling.shape.sum);
}

Region Winograd::input_region() const {
  return blocks.shares_input ? Region::temporary()
                             : Region::scratch(product_elements() * byte_size(tiling.shape.sum));
}

Expr Winograd::input_row(const Expr& group, const Expr& block, const Expr& row) const {
  if (blocks.shares_input)
    return group * number(input_elements()) + row * number(input_row_stride());
  return (row - first_row(block)) * number(input_row_stride());
}

Winograd::Position Winograd::position_of(const Nest& nest) const {
  Exprs task(3, 0);
  const Dim tasks_per_block = blocks.shares_input ? blocks.panels.tiles() : 1;
  unflatten(nest.task(), {{{0, groups}, {1, blocks.tiles.tiles()}, {2, tasks_per_block}}}, task);
  return {task[0], task[1], blocks.shares_input ? task[2] : nest.round()};
}

Exprs Winograd::tile_coordinates(const Expr& row) const {
  Exprs coordinates(3, 0);
  unflatten(row, {{{0, workload.result.sizes[0]}, {1, y.tiles.tiles()}, {2, x.tiles.tiles()}}},
            coordinates);
  return coordinates;
}

Range Winograd::rows_of(const Expr& block) const {
  return Range::of_tile(Split::of(tiling.shape.rows, block_rows()), block);
}

bool winograd_applies(const Workload& workload, const CpuModel& cpu) {
  const auto* conv = workload.anchor_as<op::Conv>();
  const int64_t word_depth = short_unit(cpu).word_depth();
  const bool is_integer = has_words_of(workload, word_depth);
  if (!(is_integer || direct_conv_applies(workload, cpu)) || conv->window.dilations != Ints{1, 1})
    return false;
  const Layout& input = workload.operands[0].layout;
  const int64_t taps = whole_taps(workload);
  const auto& [weights, is_constant, bounds, is_hand_made] = workload.operands[1];
  const Problem problem = with_weight_type(workload, weight_types(workload, cpu)[0], cpu);
  // In float16 the transforms multiply the rounding error. Few channels or a stride leave too
  // little to gain for that.
  constexpr int64_t kLeastHalfChannels = 32;
  if (problem.sums_in_halves &&
      (weights.sizes[2].value() < kLeastHalfChannels || conv->window.strides != Ints{1, 1}))
    return false;
  if (is_integer &&
      (bounds.magnitude > 127 || bounds.sum_bits > 29 || weights.sizes[2] % word_depth != 0))
    return false;
  // The bounds keep the transformed input and weights within 32-bit indices.
  constexpr int64_t kMostGrowth = kLargestWinogradTile * kLargestWinogradTile;
  return is_constant && !is_hand_made && taps > 1 && taps <= kMostParts * problem.most_taps() &&
         input.strides.back() == 1 && weights.count().highest() < kMaxElements / kMostGrowth &&
         input.count().highest() < kMaxElements / 8;
}

Plan plan_winograd(const Workload& convolution, const CpuModel& cpu, Chooser& chooser) {
  const Problem workload = choose_weight_type(convolution, cpu, chooser);
  const Shape& sizes = workload.result.sizes;
  const int64_t part = choose_part(workload, cpu, chooser);
  const FactorRange heights = tile_range(workload, 0, part);
  const int64_t best_height = best_tile(workload, heights, part, cpu).y.tiles.factor();
  const int64_t height =
      chooser.split("tile_height", sizes[1], heights, best_height, Affects::Packing).factor();
  const FactorRange widths = tile_range(workload, 1, part);
  const int64_t best_width = best_tile(workload, {height, height}, part, cpu).x.tiles.factor();
  const int64_t width =
      chooser.split("tile_width", sizes[2], widths, best_width, Affects::Packing).factor();
  const Winograd winograd = with_tile(workload, height, width, part, cpu, chooser);

  std::vector<Step> per_panel_group = {
      [winograd](Nest& nest) { multiply_winograd_points(nest, winograd); },
      [winograd](Nest& nest) { transform_winograd_output(nest, winograd); }};
  std::vector<Step> per_input = {for_input(winograd, transform_winograd_input)};
  if (!winograd.is_integer()) {
    per_input.push_back(for_input(winograd, mark_rough_winograd_tiles));
    per_panel_group.emplace_back(
        [winograd](Nest& nest) { convolve_rough_winograd_tiles(nest, winograd); });
  }
  const Dim blocks = winograd.groups * winograd.blocks.tiles.tiles();
  const double later_cycles = winograd_later_cycles(winograd, cpu);
  Plan plan{.scratch_bytes = winograd.product_elements() * byte_size(winograd.tiling.shape.sum)};
  if (winograd.blocks.shares_input) {
    plan.phases = {{winograd.groups * winograd.tiling.shape.rows,
                    {{per_input}},
                    winograd_input_cycles(winograd, cpu)},
                   {blocks * winograd.blocks.panels.tiles(), {{per_panel_group}}, later_cycles}};
    plan.temporary_bytes = winograd.groups * winograd.input_elements() * winograd.word_bytes();
  } else {
    plan.phases = {{blocks,
                    {{per_input}, {per_panel_group, winograd.blocks.panels.tiles()}},
                    winograd_input_cycles(winograd, cpu) + later_cycles}};
    plan.scratch_bytes += winograd.input_elements() * winograd.word_bytes();
  }
  plan.writes_once = winograd.tiling.vectors.tail() == Tail::None;
  plan.packings[1] = winograd.packing();
  return plan;
}

}  // namespace nncc
