// Attention. A task takes a strip of the queries of one head through every link of the chain, so
// the scores stay in the cache, and their memory grows only with the number of keys. Each link is
// planned by its own template, as a workload of the strip's size.

#include <algorithm>
#include <ranges>

#include "schedules/halide/nest.h"
#include "schedules/parts/costs.h"
#include "schedules/templates/declarations.h"

namespace nncc {
namespace {

/// Taller ones would leave threads without work.
constexpr int64_t kTallestStrip = 96;

/// The right matrix of a product is whole for every strip.
bool has_rows(const Workload& link, int64_t operand) {
  return operand != 1 || link.anchor_as<op::MatMul>() == nullptr;
}

/// With `rows` absent, the whole matrix of one head.
Shape strip_sizes(Shape sizes, const std::optional<Dim>& rows) {
  std::fill(sizes.begin(), sizes.end() - 2, 1);
  if (rows && sizes.end()[-2] != 1) sizes.end()[-2] = *rows;
  return sizes;
}

Workload strip_of(Workload link, const Dim& rows) {
  const auto cut = [](const Layout& layout, const std::optional<Dim>& height) {
    return Layout::strided(layout.dtype, strip_sizes(layout.sizes, height), layout.strides);
  };
  for (int64_t i = 0; i < std::ssize(link.operands); ++i)
    link.operands[i] = {
        cut(link.operands[i].layout, has_rows(link, i) ? std::optional(rows) : std::nullopt)};
  link.result = cut(link.result, rows);
  for (te::Stage& stage : link.computation.stages) stage.sizes = strip_sizes(stage.sizes, rows);
  return link;
}

/// Where the regions of one link are for a task of the chain.
struct Link {
  Workload whole;
  /// Of a strip. The last one overlaps the one before.
  Dim height;
  bool is_first = false;
  bool is_last = false;
  /// Which of the chain's operands is the link's first, or would be.
  int64_t first_operand = 0;
  /// In scratch: the strip that it reads, the one that it writes, and its own plan's.
  int64_t source_offset = 0;
  int64_t target_offset = 0;
  int64_t scratch_offset = 0;

  /// Each head has its own part of the temporary.
  int64_t temporary_offset = 0;
  int64_t temporary_elements = 0;

  void enter(Nest& nest, const Expr& head_number, const Expr& strip_number) const {
    const int64_t rank = whole.result.rank();
    std::vector<LoopAxis> batch;
    for (int64_t axis = 0; axis < rank - 2; ++axis)
      batch.push_back({axis, whole.result.sizes[axis]});
    Exprs head(rank, 0);
    unflatten(head_number, batch, head);
    Exprs strip = head;
    strip[rank - 2] =
        min(strip_number * number(height), number(whole.result.sizes[rank - 2] - height));

    std::map<Region, Nest::Place> places = {
        {Region::result(),
         is_last ? Nest::Place{Region::result(), offset_of(strip, whole.result.strides)}
                 : Nest::Place{Region::scratch(target_offset), 0}},
        {Region::temporary(),
         {Region::temporary(temporary_offset), head_number * number(temporary_elements)}},
        {Region::scratch(), {Region::scratch(scratch_offset), 0}}};
    for (int64_t i = is_first ? 0 : 1; i < std::ssize(whole.operands); ++i) {
      places[Region::of_operand(i)] = {
          Region::of_operand(first_operand + i),
          offset_of(has_rows(whole, i) ? strip : head, whole.operands[i].layout.strides)};
    }
    if (!is_first) places[Region::of_operand(0)] = {Region::scratch(source_offset), 0};
    nest.enter_inner_plan(std::move(places));
  }

  /// Has each task of `outer` run all of `inner`. A head has `tasks_per_head` of them.
  void add_to(Phase& outer, const Phase& inner, const Dim& tasks_per_head) const {
    ensure(inner.loops.size() == 1 && inner.loops[0].rounds == 1, "a link of a chain has rounds");
    StepLoop& loop = outer.loops.emplace_back(
        StepLoop{.rounds = inner.tasks, .ignores_overflow = !whole.can_overflow});
    for (const Step& step : inner.loops[0].steps) {
      loop.steps.emplace_back([link = *this, step, tasks_per_head](Nest& nest) {
        const Expr strips = divisor(tasks_per_head);
        link.enter(nest, nest.task() / strips, nest.task() % strips);
        step(nest);
      });
    }
    outer.estimated_cycles += inner.estimated_cycles * typical(outer.tasks);
  }
};

/// A link's choices are those of its own template, with its number after their names.
Plan plan_link(const Workload& whole, const Dim& rows, const CpuModel& cpu, Chooser& chooser,
               size_t index) {
  Chooser own([&](const Choice& choice) {
    return chooser.choose(fmt::format("{}{}", choice.name, index + 1), choice.options,
                          choice.preferred);
  });
  const Workload strip = strip_of(whole, rows);
  if (whole.anchor_as<op::MatMul>() == nullptr) return plan_generic(strip, cpu, own);
  return plan_matmul_strip(strip, whole.result.sizes.end()[-2], cpu, own);
}

/// The softmax overwrites the scores, unless it changes their type.
int64_t bytes_of_weights(const Workload& chain) {
  const DType weights = chain.links[1].result.dtype;
  return weights == chain.links[0].result.dtype ? 0 : byte_size(weights);
}

Dim score_row_bytes(const Workload& chain) {
  const Layout& scores = chain.links[0].result;
  return scores.sizes.back() * (byte_size(scores.dtype) + bytes_of_weights(chain));
}

/// `split` cuts the queries.
Plan plan_strips(const Workload& workload, const Split& split, const CpuModel& cpu,
                 Chooser& chooser) {
  const Shape& scores = workload.links[0].result.sizes;
  const Dim rows = split.even_size();
  const int64_t elements = rows.highest() * scores.back().highest();
  const int64_t weights_bytes = round_up(elements * bytes_of_weights(workload), kCacheLine);
  const int64_t scores_bytes =
      round_up(elements * byte_size(workload.links[0].result.dtype), kCacheLine);
  Link link{.height = rows, .scratch_offset = weights_bytes + scores_bytes};
  Plan plan{.writes_once = false};
  const Dim heads = element_count(scores, 0, std::ssize(scores) - 2);
  Phase packing{heads};
  Phase strips{heads * split.tiles()};
  for (size_t i = 0; i < workload.links.size(); ++i) {
    link.whole = workload.links[i];
    link.is_first = i == 0;
    link.is_last = i + 1 == workload.links.size();
    link.source_offset = link.target_offset;
    link.target_offset = i == 0 ? weights_bytes : 0;
    const Plan own = plan_link(link.whole, rows, cpu, chooser, i);
    link.temporary_offset = plan.temporary_bytes;
    link.temporary_elements =
        own.unit != nullptr ? own.temporary_bytes / byte_size(own.unit->left) : 0;
    plan.temporary_bytes += round_up(heads.highest() * own.temporary_bytes, kCacheLine);
    if (own.phases.size() > 1) link.add_to(packing, own.phases.front(), 1);
    link.add_to(strips, own.phases.back(), split.tiles());
    plan.scratch_bytes = std::max(plan.scratch_bytes, link.scratch_offset + own.scratch_bytes);
    link.first_operand += std::ssize(link.whole.operands) - 1;
  }
  if (!packing.loops.empty()) plan.phases.push_back(packing);
  plan.phases.push_back(strips);
  return plan;
}

/// Near `height`, the one that wastes least on partial tiles and on the last strip's overlap.
int64_t best_height(const Workload& workload, int64_t queries, int64_t height,
                    const CpuModel& cpu) {
  const auto heights =
      std::views::iota(height * 2 / 3, std::min(height * 3 / 2, kTallestStrip) + 1);
  return std::ranges::min(heights, {}, [&](int64_t rows) {
    Chooser defaults;
    return plan_strips(workload, Split::of(queries, rows), cpu, defaults)
        .phases.back()
        .estimated_cycles;
  });
}

}  // namespace

Plan plan_attention(const Workload& workload, const CpuModel& cpu, Chooser& chooser) {
  const Dim& queries = workload.links[0].result.sizes.end()[-2];
  // Each strip reads all keys and values again, so it is about as tall as half of L2 allows.
  const int64_t height = std::clamp<int64_t>(
      cpu.l2_bytes / 2 / Split::typical_extent(score_row_bytes(workload)), 12, kTallestStrip);
  const int64_t preferred = queries.is_constant() && queries.value() > height
                                ? best_height(workload, queries.value(), height, cpu)
                                : Split::balanced(queries, height).factor();
  return plan_strips(workload, chooser.split("strip", queries, {1, 4 * height}, preferred), cpu,
                     chooser);
}

}  // namespace nncc
