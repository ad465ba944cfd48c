#include "schedules/templates/winograd/convolution.h"

#include "schedules/parts/integer_words.h"
#include "schedules/parts/padded_copy.h"
#include "schedules/parts/product_nest.h"
#include "schedules/templates/declarations.h"

namespace nncc {
namespace {

constexpr int64_t kMostParts = 3;
constexpr int64_t kShortestPart = 3;

int64_t dilation_of(const Workload& workload, int64_t axis) {
  return workload.anchor_as<op::Conv>()->window.dilations.end()[axis - 2];
}

bool is_dilated(const Workload& workload) {
  return dilation_of(workload, 0) > 1 || dilation_of(workload, 1) > 1;
}

/// Of a picture, or of one of its combs.
Dim extent_of(const Workload& workload, int64_t axis) {
  return ceil_div(workload.result.sizes.end()[axis - 3], dilation_of(workload, axis));
}

/// A convolution, and the type that its weights are transformed to.
struct Problem : Workload {
  DType weight_type = DType::Float32;
  bool sums_in_halves = false;
  WinogradWeights weights = WinogradWeights::Stored;

  Dim extent(int64_t axis) const { return extent_of(*this, axis); }
  /// Stored weights are laid out for one size of tile.
  Affects tile_affects() const {
    return weights == WinogradWeights::Stored ? Affects::Packing : Affects::CodeOnly;
  }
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
  const op::Window window = last_two_axes(workload.anchor_as<op::Conv>()->window);
  const Split tiles = Split::of(extent_of(workload, axis), tile);
  WinogradAxis described{
      {window.strides[axis], workload.operands[1].layout.sizes.end()[axis - 4].value(),
       tiles.factor()},
      workload.operands[0].layout.sizes.end()[axis - 3],
      window.pads_before[axis],
      tiles,
      window.dilations[axis]};
  described.parts = ceil_div(described.taps(), part);
  return described;
}

/// Of the longer axis, and in one part.
int64_t whole_taps(const Workload& workload) {
  return std::max(describe_axis(workload, 0, 1, kMaxElements).taps(),
                  describe_axis(workload, 1, 1, kMaxElements).taps());
}

/// See Winograd::padded.
bool reads_padded_copy(const Workload& workload) {
  constexpr int64_t kMostChannels = 4;
  const op::Conv& conv = *workload.anchor_as<op::Conv>();
  const WinogradAxis x = describe_axis(workload, 1, 1, kMaxElements);
  // The first window must have a whole stride that is not all padding, for its probe.
  return !workload.is_integer_product() && conv.window.rank() == 2 && conv.groups == 1 &&
         workload.operands[0].layout.sizes.back().value() <= kMostChannels && x.stride > 1 &&
         x.pad_before < x.kernel / x.stride * x.stride && whole_taps(workload) <= kShortestPart + 1;
}

/// It reaches to the end of the last tiles.
PaddedCopy copy_for(const Winograd& winograd, const CpuModel& cpu) {
  op::Window window = winograd.workload.anchor_as<op::Conv>()->window;
  window.pads_after[0] += winograd.y.tiles.factor() * winograd.y.stride;
  window.pads_after[1] += winograd.x.tiles.factor() * winograd.x.stride;
  return plan_padded_copy(winograd.workload, window, cpu, winograd.padded_region(), DType::Float32,
                          winograd.channels());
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

/// Whole vectors of channels, and few enough that their transformed weights stay near the core.
Split choose_chunks(const Winograd& winograd, const MultiplyUnit& unit, const CpuModel& cpu,
                    Chooser& chooser) {
  const int64_t channels = winograd.channels();
  if (winograd.weights != WinogradWeights::ByTask) return Split::of(channels, channels);
  Ints sizes = {channels};
  for (const Split& split : candidate_splits(channels)) {
    if (split.tail() == Tail::None && split.factor() % cpu.lanes(unit.left) == 0)
      sizes.push_back(split.factor());
  }
  // Each chunk loads and stores the sums again.
  constexpr int64_t kBestWords = 16;
  const int64_t best = std::ranges::min(sizes, {}, [&](int64_t size) {
    const int64_t words = winograd.phases() * size / unit.word_depth();
    return std::max(words * 4 / kBestWords, kBestWords * 8 / words);
  });
  return Split::of(channels, chooser.choose("chunk", sizes, best));
}

Winograd with_tile(const Problem& workload, int64_t height, int64_t width, int64_t part,
                   const CpuModel& cpu, Chooser& chooser) {
  const op::Conv& conv = *workload.anchor_as<op::Conv>();
  Winograd winograd{
      workload,
      workload.weights,
      Planes::of(workload, conv.window, op::kernel_of(workload.operands[1].layout.type())),
      describe_axis(workload, 0, height, part),
      describe_axis(workload, 1, width, part),
      conv.groups};
  const MultiplyUnit& unit =
      winograd.is_integer() ? short_unit(cpu) : float_unit(cpu, term_type(workload));
  winograd.chunks = choose_chunks(winograd, unit, cpu, chooser);
  const Dim tile_rows = winograd.pictures() * winograd.y.all_tiles();
  const Dim across = winograd.x.all_tiles();
  constexpr int64_t kLeastCourse = 16;
  const bool has_courses = workload.strips > 0 && across.typical() >= kLeastCourse;
  if (has_courses) winograd.courses = tile_rows;
  ProductShape shape{.batches = winograd.points(),
                     .rows = (has_courses ? Dim(1) : tile_rows) * across,
                     .columns = workload.result.sizes.back() / winograd.groups,
                     .depth = winograd.phases() * winograd.chunks.factor() / unit.word_depth(),
                     .is_right_packed = workload.weights == WinogradWeights::Stored,
                     .left = packing::Words{unit.word_depth(), unit.left}.word(),
                     .right = packing::Words{unit.word_depth(), workload.weight_type}.word(),
                     .sum = unit.sum};
  Multiplier multiplier = Multiplier::of(unit, cpu);
  if (workload.weights == WinogradWeights::ByTask && cpu.l1_fill_cycles > 0) {
    // Narrow panels let a chunk's weights stay in L1.
    multiplier.cpu.l1_fill_cycles = 0;
    shape.most_vectors = 2;
  }
  if (winograd.is_integer()) multiplier = choose_vector_width(shape, multiplier, chooser);
  winograd.tiling = choose_tiling(shape, multiplier, chooser);
  winograd.blocks = choose_blocks(winograd.as_tiled(), cpu, chooser);
  if (reads_padded_copy(workload)) winograd.padded = copy_for(winograd, cpu).padded;
  return winograd;
}

/// The tile that the model expects to be fastest, among those of the given heights.
Winograd best_tile(const Problem& workload, FactorRange heights, int64_t part,
                   const CpuModel& cpu) {
  std::vector<Winograd> candidates;
  for (const Split& rows : candidate_splits(Split::typical_extent(workload.extent(0)), heights)) {
    for (const Split& columns : candidate_splits(Split::typical_extent(workload.extent(1)),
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
  const int64_t taps = whole_taps(workload);
  if (taps <= kShortestPart + 1) return taps;
  Ints parts;
  for (int64_t count = kMostParts; count > 0; --count) {
    const int64_t part = std::max(ceil_div(taps, count), kShortestPart);
    if (part <= workload.most_taps() && std::ranges::count(parts, part) == 0) parts.push_back(part);
  }
  const auto cycles = [&](int64_t part) {
    return winograd_cost(best_tile(workload, tile_range(workload, 0, part), part, cpu), cpu);
  };
  return chooser.choose("part", parts, std::ranges::min(parts, {}, cycles),
                        workload.tile_affects());
}

double least_cost(const Problem& problem, const CpuModel& cpu) {
  Chooser defaults;
  const int64_t part = choose_part(problem, cpu, defaults);
  return winograd_cost(best_tile(problem, tile_range(problem, 0, part), part, cpu), cpu);
}

Problem choose_weight_type(const Workload& workload, const CpuModel& cpu, Chooser& chooser) {
  const std::vector<DType> types = weight_types(workload, cpu);
  if (workload.is_integer_product() || term_type(workload) != DType::Float16)
    return with_weight_type(workload, types[0], cpu);
  Ints bits;
  for (const DType dtype : types) bits.push_back(8 * byte_size(dtype));
  const DType fastest = std::ranges::min(types, {}, [&](DType dtype) {
    return least_cost(with_weight_type(workload, dtype, cpu), cpu);
  });
  const bool is_half =
      chooser.choose("weight_bits", bits, 8 * byte_size(fastest), Affects::Packing) == 16;
  return with_weight_type(workload, is_half ? DType::Float16 : DType::Float32, cpu);
}

Winograd choose_tile(const Problem& workload, const CpuModel& cpu, Chooser& chooser) {
  const int64_t part = choose_part(workload, cpu, chooser);
  const FactorRange heights = tile_range(workload, 0, part);
  const Winograd best = best_tile(workload, heights, part, cpu);
  const int64_t height = chooser
                             .split("tile_height", workload.extent(0), heights,
                                    best.y.tiles.factor(), workload.tile_affects())
                             .factor();
  const int64_t best_width =
      (height == best.y.tiles.factor() ? best : best_tile(workload, {height, height}, part, cpu))
          .x.tiles.factor();
  const int64_t width = chooser
                            .split("tile_width", workload.extent(1), tile_range(workload, 1, part),
                                   best_width, workload.tile_affects())
                            .factor();
  return with_tile(workload, height, width, part, cpu, chooser);
}

/// Has `step` work on the rows of the input that are a task's own.
Step for_input(const Winograd& winograd, decltype(&transform_winograd_input) step) {
  return [winograd, step](Nest& nest) {
    if (!winograd.blocks.shares_input) {
      const Winograd::Position at = winograd.position_of(nest);
      return step(nest, winograd, at, winograd.rows_of(at.block));
    }
    Exprs task(2, 0);
    unflatten(nest.task(), {{{0, winograd.groups}, {1, winograd.tiling.shape.rows}}}, task);
    step(nest, winograd, {winograd.groups > 1 ? task[0] : 0, 0, 0}, Range::only(task[1]));
  };
}

/// A task transforms one panel.
Phase weights_phase(const Winograd& winograd, const CpuModel& cpu) {
  const Step step = [winograd](Nest& nest) {
    const Expr panels = number(winograd.tiling.panels.tiles());
    const Expr panel = nest.task() % panels;
    const Winograd::Position at{.group = nest.task() / panels,
                                .panel_group = panel / number(winograd.blocks.panels.factor()),
                                .chunk = 0};
    transform_winograd_weights(nest, winograd, at, Range::only(panel));
  };
  return {.tasks = winograd.groups * winograd.tiling.panels.tiles(),
          .loops = {{{step}}},
          .estimated_cycles = winograd_weight_cycles(winograd, cpu),
          .prepares_weights = true};
}

/// For one chunk of one group of panels.
std::vector<Step> product_steps(const Winograd& winograd) {
  std::vector<Step> steps;
  if (winograd.weights == WinogradWeights::ByTask) {
    steps.emplace_back([winograd](Nest& nest) {
      const Winograd::Position at = winograd.position_of(nest);
      transform_winograd_weights(nest, winograd, at,
                                 Range::of_tile(winograd.blocks.panels, at.panel_group));
    });
  }
  if (winograd.chunk_count() > 1) {
    steps.emplace_back([winograd](Nest& nest) {
      const DType dtype = winograd.tiling.shape.sum;
      clear_sums(nest, Winograd::product_region(), dtype,
                 winograd.product_bytes() / byte_size(dtype),
                 winograd.position_of(nest).chunk == 0);
    });
  }
  steps.emplace_back([winograd](Nest& nest) { multiply_winograd_points(nest, winograd); });
  steps.emplace_back([winograd](Nest& nest) { transform_winograd_output(nest, winograd); });
  if (!winograd.is_integer())
    steps.emplace_back([winograd](Nest& nest) { convolve_rough_winograd_tiles(nest, winograd); });
  return steps;
}

Plan plan_of(const Winograd& winograd, const CpuModel& cpu) {
  std::vector<Step> per_input = {for_input(winograd, transform_winograd_input)};
  if (!winograd.is_integer()) per_input.push_back(for_input(winograd, mark_rough_winograd_tiles));
  const Dim blocks = winograd.groups * winograd.courses * winograd.blocks.tiles.tiles();
  const Dim panel_groups = winograd.blocks.panels.tiles();
  const double input_cycles = winograd_input_cycles(winograd, cpu);
  const double later_cycles = winograd_later_cycles(winograd, cpu);
  const int64_t input_bytes = winograd.input_elements() * winograd.word_bytes();

  Plan plan{.scratch_bytes = winograd.product_bytes()};
  if (winograd.weights == WinogradWeights::Once) {
    plan.phases.push_back(weights_phase(winograd, cpu));
    plan.temporary_bytes = winograd.transformed_weight_bytes();
  } else {
    plan.scratch_bytes += winograd.transformed_weight_bytes();
  }
  if (winograd.padded) plan.phases.push_back(copy_for(winograd, cpu).phase);
  if (winograd.blocks.shares_input) {
    plan.phases.push_back(
        {winograd.groups * winograd.tiling.shape.rows, {{per_input}}, input_cycles});
    plan.phases.push_back(
        {blocks * panel_groups, {{product_steps(winograd), winograd.chunk_count()}}, later_cycles});
    plan.temporary_bytes += winograd.groups * input_bytes;
  } else {
    plan.phases.push_back(
        {blocks,
         {{per_input}, {product_steps(winograd), panel_groups * winograd.chunk_count()}},
         input_cycles + later_cycles});
    plan.scratch_bytes += input_bytes;
    if (winograd.groups == 1 && !is_dilated(winograd.workload))
      plan.phases.back().sweep = winograd.sweep();
  }
  if (winograd.padded) plan.temporary_bytes += winograd.padded->type().bytes();
  plan.writes_once = winograd.tiling.vectors.tail() == Tail::None;
  plan.extra_traffic_bytes = winograd_extra_traffic(winograd, cpu);
  plan.packings[1] = winograd.packing();
  return plan;
}

}  // namespace

bool winograd_applies(const Workload& workload, const CpuModel& cpu) {
  const auto* conv = workload.anchor_as<op::Conv>();
  const int64_t word_depth = short_unit(cpu).word_depth();
  const bool is_integer = has_words_of(workload, word_depth);
  if (!(is_integer || direct_conv_applies(workload, cpu)) || conv->window.rank() < 2 ||
      conv->window.rank() > 3)
    return false;
  const op::Window window = last_two_axes(conv->window);
  const int64_t taps = whole_taps(workload);
  const auto& [weights, is_constant, bounds, is_hand_made] = workload.operands[1];
  const Dim& channels = weights.sizes.end()[-2];
  const Problem problem = with_weight_type(workload, weight_types(workload, cpu)[0], cpu);
  // In float16 the transforms multiply the rounding error. Few channels or a stride leave too
  // little to gain for that.
  constexpr int64_t kLeastHalfChannels = 32;
  if (problem.sums_in_halves &&
      (channels.value() < kLeastHalfChannels || window.strides != Ints{1, 1}))
    return false;
  if (is_integer && (bounds.magnitude > 127 || bounds.sum_bits > 29 || channels % word_depth != 0))
    return false;
  const bool is_channels_last = !workload.pixels && workload.operands[0].layout.strides.back() == 1;
  // The bound keeps the transformed weights within 32-bit indices.
  constexpr int64_t kMostGrowth = kLargestWinogradTile * kLargestWinogradTile;
  return (!is_dilated(workload) || window.strides == Ints{1, 1}) && is_constant && !is_hand_made &&
         taps > 1 && taps <= kMostParts * problem.most_taps() &&
         (is_channels_last || reads_padded_copy(workload)) &&
         weights.count().highest() < kMaxElements / kMostGrowth;
}

Plan plan_winograd(const Workload& workload, const CpuModel& cpu, Chooser& chooser) {
  return plan_of(choose_tile(choose_weight_type(workload, cpu, chooser), cpu, chooser), cpu);
}

Plan plan_lean_winograd(const Workload& workload, const CpuModel& cpu, Chooser& chooser) {
  Problem once = with_weight_type(workload, weight_types(workload, cpu).back(), cpu);
  Problem by_task = once;
  once.weights = WinogradWeights::Once;
  by_task.weights = WinogradWeights::ByTask;
  // The sums of chunks are added in their own type, which has to be wide enough for all.
  const Shape& sizes = workload.operands[1].layout.sizes;
  const bool can_chunk =
      !once.sums_in_halves ||
      element_count(sizes, 0, std::ssize(sizes) - 4).value() * sizes.end()[-2].value() <= 1024;
  // Where the core waits for L2, tasks that transform their weights take only narrow panels.
  const Affects affects = cpu.l1_fill_cycles > 0 ? Affects::Packing : Affects::CodeOnly;
  const bool is_by_task =
      can_chunk &&
      chooser.flag("by_task", least_cost(by_task, cpu) < least_cost(once, cpu), affects);
  return plan_of(choose_tile(is_by_task ? by_task : once, cpu, chooser), cpu);
}

}  // namespace nncc
