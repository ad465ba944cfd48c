#include "schedules/templates/generic.h"

#include <algorithm>
#include <ranges>

#include "schedules/lookups.h"
#include "schedules/parts/costs.h"
#include "schedules/templates/declarations.h"

namespace nncc {
namespace {

/// Elements per task: enough to amortize its set-up, and few enough to stay in L1.
constexpr int64_t kGrain = 2048;

/// Stages compute in 32 bits, whatever they load and store. But narrower elements should fill a
/// register of 16 bytes, or all of one that a table is looked up with.
int64_t lanes_of(const Workload& workload, const CpuModel& cpu) {
  if (has_lookup(workload)) return cpu.lanes(DType::UInt8);
  int64_t lanes = cpu.lanes(DType::Float32);
  const auto fill_with = [&](DType dtype) {
    if (dtype == DType::Float16 || (is_byte(dtype) && cpu.vector_bytes == 16))
      lanes = std::max(lanes, 16 / byte_size(dtype));
  };
  fill_with(workload.result.dtype);
  for (const Operand& operand : workload.operands) {
    if (!operand.is_constant) fill_with(operand.layout.dtype);
  }
  return lanes;
}

AxisUses uses_of(const Generic& generic, const te::Stage& stage,
                 const std::vector<te::Expr>& roots) {
  AxisUses uses(stage.extents());
  for (const te::Expr& root : roots) {
    uses.add_expression(root, [&](te::Source source) { return generic.layout_of(source); });
  }
  return uses;
}

AxisUses all_uses(const Generic& generic, int64_t index) {
  const te::Stage& stage = generic.workload.computation.stages[index];
  te::Exprs roots = {stage.value};
  if (stage.reduction) roots.push_back(stage.reduction->term);
  AxisUses uses = uses_of(generic, stage, roots);
  uses.add_strides(generic.layout_of({index, true}).strides);
  return uses;
}

/// The innermost loop that fills half a vector, or else the longest.
int64_t choose_vector_loop(const std::vector<LoopAxis>& loops, int64_t lanes) {
  for (int64_t i = std::ssize(loops) - 1; i >= 0; --i) {
    if (2 * loops[i].extent.typical() >= lanes) return i;
  }
  return std::ranges::max_element(loops, {},
                                  [](const LoopAxis& loop) { return loop.extent.typical(); }) -
         loops.begin();
}

StageLoops plan_stage(const Generic& generic, int64_t index, int64_t shared_axes,
                      std::vector<LoopAxis> loops, const CpuModel& cpu, int64_t accumulators) {
  const te::Stage& stage = generic.workload.computation.stages[index];
  const AxisUses uses = all_uses(generic, index);
  for (const LoopAxis& loop : uses.loops(shared_axes, stage.rank())) loops.push_back(loop);
  const int64_t vector = lanes_of(generic.workload, cpu);
  StageLoops result{loops, uses.loops(stage.rank(), std::ssize(stage.extents())),
                    choose_vector_loop(loops, vector)};
  const LoopAxis along = loops[result.vector_loop];
  result.has_borders = along.extent != 1 && uses.is_pinned(along.axis);
  int64_t lanes = vector;
  if (stage.reduction && !result.reduction_loops.empty()) {
    const AxisUses term = uses_of(generic, stage, {stage.reduction->term});
    const LoopAxis reduced = result.reduction_loops.back();
    const bool results_are_adjacent = along.extent != 1 && term.is_contiguous(along.axis);
    if (!results_are_adjacent && reduced.extent.typical() >= vector &&
        term.is_contiguous(reduced.axis)) {
      // Several vectors of totals hide the latency of combining.
      result.reduction_lanes = reduced.extent.lowest() >= 16 * vector ? 4 * vector : vector;
      result.vector_loop = std::ssize(loops) - 1;
      lanes = 1;
    } else if (results_are_adjacent && element_count(stage.reduction->extents).typical() > 16) {
      lanes = std::max(lanes, cpu.lanes(DType::Float32) * accumulators);
    }
  }
  result.vectors = Split::of(loops[result.vector_loop].extent, lanes);
  return result;
}

/// In a transpose, the loop along which the source is contiguous moves inside the vector loop. A
/// task then uses all of each cache line that it reads.
void tile_transpose(StageLoops& stage, const AxisUses& uses) {
  const auto vector_loop = stage.loops.begin() + stage.vector_loop;
  const auto source_loop = std::find_if(
      stage.loops.begin(), vector_loop,
      [&](const LoopAxis& loop) { return uses.is_transposed(loop.axis, vector_loop->axis); });
  if (source_loop == vector_loop) return;
  std::rotate(source_loop, source_loop + 1, stage.loops.end());
  --stage.vector_loop;
}

double estimate_cycles(const Generic& generic, const CpuModel& cpu) {
  double cycles = 0;
  for (const te::Stage& stage : generic.workload.computation.stages) {
    double each = vector_cycles(stage.value, cpu) + 1;
    if (has_lookup(generic.workload)) each += cpu.lookup_cycles / 4 - 4 / cpu.fmas_per_cycle - 1;
    if (stage.reduction) {
      each += typical(element_count(stage.reduction->extents)) *
              vector_cycles(stage.reduction->term, cpu);
    }
    cycles +=
        each * typical(element_count(stage.sizes)) / static_cast<double>(cpu.lanes(DType::Float32));
  }
  return cycles;
}

/// Picks the outermost shared loop of which one iteration is small, and cuts it into chunks.
void split_into_tasks(Generic& generic, const std::vector<LoopAxis>& shared, Chooser& chooser) {
  int64_t work = 1;
  for (const te::Stage& stage : generic.workload.computation.stages)
    work = std::max(work, element_count(stage.extents()).typical());
  int64_t innermost = std::ssize(shared) - 1;
  for (const StageLoops& stage : generic.stages) innermost = std::min(innermost, stage.vector_loop);
  work /= Split::typical_extent(shared[0].extent);
  while (generic.split_loop < innermost && work > kGrain)
    work /= Split::typical_extent(shared[++generic.split_loop].extent);

  // Chunks are whole vectors of every stage that is vectorized along this loop.
  const Dim& extent = shared[generic.split_loop].extent;
  int64_t unit = 1;
  for (const StageLoops& stage : generic.stages) {
    if (stage.vector_loop == generic.split_loop) unit = std::max(unit, stage.vectors.factor());
  }
  const int64_t preferred = ceil_div(kGrain, std::max<int64_t>(work, 1) * unit);
  const Split units =
      chooser.split("chunk", ceil_div(extent, unit), {1, 16 * preferred}, preferred);
  generic.chunks = Split::of(extent, units.factor() * unit);
}

/// Whether the first operand is read at the coordinates of the result, on the first `axes`.
bool reads_in_step(const Workload& workload, int64_t axes) {
  if (workload.operands.empty() || workload.operands[0].layout.rank() != workload.result.rank())
    return false;
  const Shape& sizes = workload.operands[0].layout.sizes;
  const auto is_in_step = [&](const te::Expr& node) {
    if (!node->is_load() || node->source != te::operand(0)) return true;
    return std::ranges::all_of(iota(0, axes), [&](int64_t axis) {
      const te::Expr& at = node->args[axis];
      return sizes[axis] == workload.result.sizes[axis] &&
             (sizes[axis] == 1 || (at->kind == te::Kind::Axis && at->integer == axis));
    });
  };
  return std::ranges::all_of(workload.computation.stages, [&](const te::Stage& stage) {
    return std::ranges::all_of(stage.nodes(), is_in_step);
  });
}

/// `loops` are those that tasks share out, and have to be the outermost in memory.
std::optional<Passage> passage_of(Region region, const Layout& layout,
                                  std::span<const LoopAxis> loops, const Split& chunks) {
  if (loops.back().axis == kUnusedAxis) return std::nullopt;
  const Dim& slab = layout.strides[loops.back().axis];
  Dim slabs = 1;
  for (const LoopAxis& loop : loops | std::views::reverse) {
    if (layout.strides[loop.axis] != slabs * slab) return std::nullopt;
    slabs = slabs * loop.extent;
  }
  if (slabs * slab != layout.count() ||
      layout.span_bytes() != layout.count() * byte_size(layout.dtype))
    return std::nullopt;
  Dim images = 1;
  for (const LoopAxis& loop : loops.first(loops.size() - 1)) images = images * loop.extent;
  return Passage::over_rows(region, Layout::dense(layout.dtype, {slabs, slab}), images,
                            chunks.extent(), chunks.factor());
}

}  // namespace

Layout Generic::layout_of(te::Source source) const {
  if (!source.is_stage) return workload.operands[source.index].layout;
  const te::Stage& stage = workload.computation.stages[source.index];
  return &stage == &workload.computation.result() ? workload.result
                                                  : Layout::dense(stage.dtype(), stage.sizes);
}

int64_t Generic::slab_elements(int64_t stage) const {
  int64_t elements = 1;
  for (const LoopAxis& loop : std::span(stages[stage].loops).subspan(split_loop + 1))
    elements *= loop.extent.highest();
  return elements;
}

Plan plan_generic(const Workload& workload, const CpuModel& cpu, Chooser& chooser) {
  const te::Computation& computation = workload.computation;
  const int64_t stage_count = std::ssize(computation.stages);
  const int64_t shared_axes =
      stage_count == 1 ? workload.result.rank() : computation.independent_axes;
  Generic generic{workload};
  AxisUses shared_uses(workload.result.sizes);
  for (int64_t stage = 0; stage < stage_count; ++stage)
    shared_uses.add_leading(all_uses(generic, stage), shared_axes);
  std::vector<LoopAxis> shared = shared_uses.loops(0, shared_axes);
  if (shared.empty()) shared = {{kUnusedAxis, 1}};

  const bool reduces = std::ranges::any_of(
      computation.stages, [](const te::Stage& stage) { return stage.reduction.has_value(); });
  const int64_t accumulators = reduces ? chooser.choose("accumulators", {1, 2, 8}, 4) : 1;
  for (int64_t stage = 0; stage < stage_count; ++stage) {
    generic.stages.push_back(plan_stage(generic, stage, shared_axes, shared, cpu, accumulators));
  }
  if (stage_count == 1 && !reduces) {
    tile_transpose(generic.stages[0], shared_uses);
    shared = generic.stages[0].loops;
  }
  split_into_tasks(generic, shared, chooser);

  Plan plan;
  for (int64_t stage = 0; stage + 1 < stage_count; ++stage) {
    generic.scratch_offsets.push_back(plan.scratch_bytes);
    const int64_t elements = generic.chunks.factor() * generic.slab_elements(stage);
    plan.scratch_bytes +=
        round_up(elements * byte_size(computation.stages[stage].dtype()), kCacheLine);
  }
  Phase phase{generic.chunks.tiles(), {{}}, estimate_cycles(generic, cpu)};
  for (const LoopAxis& loop : std::span(shared).first(generic.split_loop))
    phase.tasks = phase.tasks * loop.extent;
  for (int64_t stage = 0; stage < stage_count; ++stage) {
    phase.loops[0].steps.emplace_back(
        [generic, stage](Nest& nest) { add_generic_stage(nest, generic, stage); });
  }
  const auto outer = std::span(shared).first(generic.split_loop + 1);
  Sweep& sweep = phase.sweep.emplace(Sweep{phase.tasks});
  sweep.written = passage_of(Region::result(), workload.result, outer, generic.chunks);
  if (reads_in_step(workload, shared_axes))
    sweep.read =
        passage_of(Region::of_operand(0), workload.operands[0].layout, outer, generic.chunks);
  plan.phases = {phase};
  return plan;
}

}  // namespace nncc
