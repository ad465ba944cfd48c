#include "schedules/templates/winograd.h"

#include "schedules/parts/costs.h"
#include "schedules/parts/integer_words.h"
#include "schedules/templates/declarations.h"

namespace nncc {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);
constexpr int64_t kLineFloats = kCacheLine / kFloatBytes;

/// An odd number of cache lines: rows at such a stride do not compete for one cache set.
int64_t spread_stride(int64_t floats) {
  const int64_t lines = ceil_div(floats, kLineFloats);
  return (lines % 2 == 0 ? lines + 1 : lines) * kLineFloats;
}

constexpr int64_t kMostParts = 3;

/// With up to four taps, transformed integers are at most 256 times as large, and fit an int16.
int64_t most_taps(const Workload& workload) {
  return workload.is_integer_product() ? 4 : kLargestWinogradTile - 1;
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

FactorRange tile_range(const Workload& workload, int64_t axis, int64_t part) {
  const int64_t taps = describe_axis(workload, axis, 1, part).taps();
  int64_t points = kLargestWinogradTile;
  // The division loses three bits for each axis of six points, and one for a smaller.
  if (workload.is_integer_product())
    points =
        workload.operands[1].bounds.sum_bits <= 25 ? kLargestIntegerTile : kLargestIntegerTile - 1;
  return {1, taps == 1 ? 1 : points + 1 - taps};
}

Winograd with_tile(const Workload& workload, int64_t height, int64_t width, int64_t part,
                   const CpuModel& cpu, Chooser& chooser) {
  Winograd winograd{workload, describe_axis(workload, 0, height, part),
                    describe_axis(workload, 1, width, part),
                    workload.anchor_as<op::Conv>()->groups};
  ProductShape shape{
      .batches = winograd.points(),
      .rows = workload.result.sizes[0] * winograd.y.tiles.tiles() * winograd.x.tiles.tiles(),
      .columns = workload.result.sizes.back() / winograd.groups,
      .depth = winograd.y.phases() * winograd.x.phases() * winograd.channels() /
               winograd.elements_per_word()};
  Multiplier multiplier = Multiplier::of_floats(cpu);
  if (winograd.is_integer()) {
    shape.left = shape.right = shape.sum = DType::Int32;
    multiplier = choose_vector_width(shape, Multiplier::of(*pair_unit(cpu), cpu), chooser);
  }
  winograd.tiling = choose_tiling(shape, multiplier, chooser);
  return winograd;
}

TiledProduct as_tiled(const Winograd& winograd) {
  const ProductTiling& tiling = winograd.tiling;
  const int64_t column_bytes = tiling.tiles.factor() * winograd.points() * kFloatBytes;
  return {.rows = LeftRows::Transformed,
          .batches = winograd.groups,
          .tiles = tiling.tiles.tiles(),
          .panels = tiling.panels.tiles(),
          .tile_rows = tiling.tiles.factor(),
          .tile_bytes = column_bytes * tiling.shape.depth.value(),
          .weight_bytes = tiling.packed_bytes().value(),
          .sum_bytes = column_bytes * tiling.panel_width(),
          .has_streams = tiling.has_streams};
}

/// With AVX-512, additions have no pipes beside those of the FMAs.
double transform_steps_per_cycle(const CpuModel& cpu) {
  return cpu.has_wide_vectors() ? cpu.fmas_per_cycle / 2 : cpu.fmas_per_cycle;
}

double input_cycles(const Winograd& winograd, const CpuModel& cpu) {
  const int64_t vectors = winograd.y.phases() * winograd.x.phases() *
                          ceil_div(winograd.channels(), cpu.lanes(winograd.transformed_type()));
  const int64_t elements =
      winograd.groups * winograd.tiling.shape.rows.typical() * winograd.points();
  const double per_vector =
      4 + 0.3 * static_cast<double>(winograd.y.points() + winograd.x.points());
  return static_cast<double>(elements) * (static_cast<double>(vectors) * per_vector + 6) /
         transform_steps_per_cycle(cpu);
}

double product_and_output_cycles(const Winograd& winograd, const CpuModel& cpu) {
  const ProductTiling& tiling = winograd.tiling;
  const int64_t vectors = winograd.groups * tiling.shape.rows.typical() *
                          tiling.vectors.tiles().value() *
                          ceil_div(tiling.vectors.factor(), cpu.lanes(tiling.shape.sum));
  const double output =
      static_cast<double>(vectors * winograd.points()) * 8 / transform_steps_per_cycle(cpu);
  const double products = static_cast<double>(winograd.groups) * product_cycles(tiling);
  return with_cold_weights(products, winograd.groups * tiling.packed_bytes().value(), cpu) +
         output + epilogue_cycles(winograd.workload, cpu);
}

double total_cycles(const Winograd& winograd, const CpuModel& cpu) {
  return input_cycles(winograd, cpu) + product_and_output_cycles(winograd, cpu);
}

/// The tile that the model expects to be fastest, among those of the given heights.
Winograd best_tile(const Workload& workload, FactorRange heights, int64_t part,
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
      candidates, {}, [&](const Winograd& candidate) { return total_cycles(candidate, cpu); });
}

int64_t choose_part(const Workload& workload, const CpuModel& cpu, Chooser& chooser) {
  constexpr int64_t kShortest = 3;
  const int64_t taps = whole_taps(workload);
  if (taps <= kShortest + 1) return taps;
  Ints parts;
  for (int64_t count = kMostParts; count > 0; --count) {
    const int64_t part = std::max(ceil_div(taps, count), kShortest);
    if (part <= most_taps(workload) && std::ranges::count(parts, part) == 0) parts.push_back(part);
  }
  const auto cycles = [&](int64_t part) {
    return total_cycles(best_tile(workload, tile_range(workload, 0, part), part, cpu), cpu);
  };
  return chooser.choose("part", parts, std::ranges::min(parts, {}, cycles), Affects::Packing);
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
  return depth % (16 * kLineFloats) == 0 ? spread_stride(depth) : depth;
}

int64_t Winograd::input_point_stride() const {
  return spread_stride((blocks.shares_input ? tiling.shape.rows.highest() : block_rows()) *
                       input_row_stride());
}

int64_t Winograd::product_point_stride() const {
  return spread_stride(block_rows() * group_width());
}

Region Winograd::input_region() const {
  return blocks.shares_input ? Region::temporary()
                             : Region::scratch(product_elements() * kFloatBytes);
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
  const bool is_integer = pair_unit(cpu) != nullptr && has_words_of(workload, 2);
  if (!(is_integer || direct_conv_applies(workload, cpu)) || conv->window.dilations != Ints{1, 1})
    return false;
  const Layout& input = workload.operands[0].layout;
  const int64_t taps = whole_taps(workload);
  const auto& [weights, is_constant, bounds, is_hand_made] = workload.operands[1];
  if (is_integer && (bounds.magnitude > 127 || bounds.sum_bits > 29 || weights.sizes[2] % 2 != 0))
    return false;
  // The bounds keep the transformed input and weights within 32-bit indices.
  constexpr int64_t kMostGrowth = kLargestWinogradTile * kLargestWinogradTile;
  return is_constant && !is_hand_made && taps > 1 && taps <= kMostParts * most_taps(workload) &&
         input.strides.back() == 1 && weights.count().highest() < kMaxElements / kMostGrowth &&
         input.count().highest() < kMaxElements / 8;
}

Plan plan_winograd(const Workload& workload, const CpuModel& cpu, Chooser& chooser) {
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
  Winograd winograd = with_tile(workload, height, width, part, cpu, chooser);
  winograd.blocks = choose_blocks(as_tiled(winograd), cpu, chooser);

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
  const double later_cycles = product_and_output_cycles(winograd, cpu);
  Plan plan{.scratch_bytes = winograd.product_elements() * kFloatBytes};
  if (winograd.blocks.shares_input) {
    plan.phases = {
        {winograd.groups * winograd.tiling.shape.rows, {{per_input}}, input_cycles(winograd, cpu)},
        {blocks * winograd.blocks.panels.tiles(), {{per_panel_group}}, later_cycles}};
    plan.temporary_bytes = winograd.groups * winograd.input_elements() * kFloatBytes;
  } else {
    plan.phases = {{blocks,
                    {{per_input}, {per_panel_group, winograd.blocks.panels.tiles()}},
                    input_cycles(winograd, cpu) + later_cycles}};
    plan.scratch_bytes += winograd.input_elements() * kFloatBytes;
  }
  plan.writes_once = winograd.tiling.vectors.tail() == Tail::None;
  plan.packings[1] = winograd.packing();
  return plan;
}

}  // namespace nncc
