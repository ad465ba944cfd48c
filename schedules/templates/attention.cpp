// Attention. A task takes a strip of the queries of one head through one block of keys after
// another, so the scores stay in the cache however many keys there are. Each part of that work is
// planned by its own template.
//
// A few queries make few tasks. There each block but the last is a task of its own, and the task of
// the last block first merges what those have given.

#include <algorithm>
#include <ranges>

#include "schedules/halide/nest.h"
#include "schedules/parts/costs.h"
#include "schedules/templates/attention/parts.h"
#include "schedules/templates/declarations.h"

namespace nncc {
namespace {

using namespace attention;

/// Taller ones would leave threads without work.
constexpr int64_t kTallestStrip = 96;
/// Whole panels of any usual width.
constexpr int64_t kKeysUnit = 48;
/// Of a block that is a task of its own.
constexpr int64_t kSharedKeys = 8 * kKeysUnit;

/// Where the regions of one part are, for a task and a round of the kernel.
struct PartPlaces {
  Part part;
  Dim part_tasks;
  Dim tasks_per_head;
  /// The last strip overlaps the one before.
  Split strips;
  /// Of the blocks before the last.
  Dim block_keys;
  /// Set for the parts of the last block. In the others, the round tells.
  std::optional<Dim> block;
  /// The offset of each, and the elements from its first copy to its second.
  std::map<Kept, std::pair<int64_t, int64_t>> kept;
  int64_t scratch_offset = 0;
  /// Each block of each head has its own part of the temporary.
  int64_t temporary_offset = 0;
  int64_t temporary_elements = 0;
  int64_t blocks_per_head = 1;
  /// The task tells the block, and not the strip.
  bool is_task_a_block = false;
  /// At the start of the temporary, each such block has room for all that it gives.
  int64_t given_rows = 0;
  int64_t given_columns = 0;
  int64_t given_blocks = 0;

  int64_t given_elements() const {
    return round_up(given_rows * (2 + given_columns), kCacheLine / byte_size(DType::Float32));
  }

  Nest::Place place_of(const Home& home, const Expr& task, const Expr& own_block) const {
    if (const auto* own = std::get_if<InScratch>(&home)) {
      const auto [offset, pitch] = kept.at(own->what);
      return {Region::scratch(offset), (own_block + (own->is_earlier ? 0 : 1)) % 2 * number(pitch)};
    }
    if (const auto* given = std::get_if<OfBlock>(&home)) {
      const Expr slot = task / divisor(tasks_per_head) * number(given_blocks) + own_block;
      const int64_t index = static_cast<int64_t>(given->what) - static_cast<int64_t>(Kept::Largest);
      return {Region::temporary(), slot * number(given_elements()) + number(index * given_rows)};
    }
    const auto& [layout, operand, heads, query_stride, key_stride] = std::get<InKernel>(home);
    std::vector<LoopAxis> loops;
    for (const Dim& size : heads) loops.push_back({std::ssize(loops), size});
    Exprs head(layout.rank(), 0);
    unflatten(task / divisor(tasks_per_head), loops, head);
    const Dim height = strips.even_size();
    const Expr query =
        min(task % divisor(tasks_per_head) * number(height), number(strips.extent() - height));
    return {operand ? Region::of_operand(*operand) : Region::result(),
            offset_of(head, layout.strides) + query * number(query_stride) +
                own_block * number(block_keys * key_stride)};
  }

  void enter(Nest& nest) const {
    const Expr task = nest.task();
    const Expr round = block ? 0 : nest.round() / divisor(part_tasks);
    Expr own_block = block ? number(*block) : round;
    if (is_task_a_block) own_block = task % divisor(tasks_per_head);
    const Expr slot =
        task / divisor(tasks_per_head) * number(blocks_per_head) + (block ? 0 : own_block);
    std::map<Region, Nest::Place> places = {
        {Region::result(), place_of(part.result, task, own_block)},
        {Region::temporary(),
         {Region::temporary(temporary_offset), slot * number(temporary_elements)}},
        {Region::scratch(), {Region::scratch(scratch_offset), 0}}};
    for (int64_t i = 0; i < std::ssize(part.operands); ++i)
      places[Region::of_operand(i)] = place_of(part.operands[i], task, own_block);
    nest.enter_inner_plan(std::move(places), nest.round() - round * number(part_tasks));
  }
};

/// Runs all tasks of one of a part's phases.
StepLoop loop_over(const Phase& phase, PartPlaces places, const Dim& tasks_per_head) {
  ensure(phase.loops.size() == 1 && phase.loops[0].rounds == 1, "a part of attention has rounds");
  places.part_tasks = phase.tasks;
  places.tasks_per_head = tasks_per_head;
  StepLoop loop{.rounds = phase.tasks, .ignores_overflow = !places.part.workload.can_overflow};
  for (const Step& step : phase.loops[0].steps) {
    loop.steps.emplace_back([places, step](Nest& nest) {
      places.enter(nest);
      step(nest);
    });
  }
  return loop;
}

bool shares_blocks(const Workload& workload, const CpuModel& cpu) {
  return dot_rows_applies(workload.links[0], cpu) && has_running_softmax(workload) &&
         workload.links[0].result.sizes.back().highest() > kSharedKeys;
}

class AttentionPlanner {
 public:
  AttentionPlanner(const Workload& workload, const Split& strips, const Split& blocks,
                   const CpuModel& cpu, Chooser& chooser)
      : workload_(workload), blocks_(blocks), cpu_(cpu), chooser_(chooser) {
    places_.strips = strips;
    places_.block_keys = blocks.even_size();
    strips_.tasks = heads_ * strips.tiles();
  }

  Plan plan() && {
    const Dim queries = places_.strips.even_size();
    const Dim before = max(blocks_.tiles() - 1, 0);
    const bool carries = before.highest() > 0;
    const Dim last_keys =
        carries ? Dim(max(min(blocks_.extent() - before * places_.block_keys, blocks_.factor()),
                          std::min<int64_t>(blocks_.extent().lowest(), 1)))
                : blocks_.extent();
    const bool are_few = dot_rows_applies(workload_.links[0], cpu_);
    const std::vector<Part> last =
        parts_of(workload_, {queries, last_keys, true, carries, are_few});
    if (carries) {
      const std::vector<Part> earlier =
          parts_of(workload_, {queries, max(places_.block_keys, 1), false, true, are_few});
      lay_out_scratch(earlier);
      const bool shares = shares_blocks(workload_, cpu_) && places_.strips.tiles() == 1;
      if (shares) share_out(earlier, before);
      add_block(starting_parts(workload_, queries), 1, 0, "");
      add_block(shares ? merging_parts(workload_, queries) : earlier, before, std::nullopt, "");
    } else {
      lay_out_scratch(last);
    }
    add_block(last, 1, before, carries ? "last_" : "");
    for (const Phase& phase : {packing_, shared_}) {
      if (!phase.loops.empty()) plan_.phases.push_back(phase);
    }
    plan_.phases.push_back(strips_);
    return std::move(plan_);
  }

 private:
  /// `parts` are of the largest block.
  void lay_out_scratch(const std::vector<Part>& parts) {
    for (const Part& part : parts) {
      const auto* own = std::get_if<InScratch>(&part.result);
      if (own == nullptr || places_.kept.contains(own->what)) continue;
      const TensorType type = part.workload.result.type();
      const int64_t bytes = round_up(type.bytes(), kCacheLine);
      const bool has_two = own->what >= Kept::Largest;
      places_.kept[own->what] = {places_.scratch_offset,
                                 has_two ? bytes / byte_size(type.dtype) : 0};
      places_.scratch_offset += has_two ? 2 * bytes : bytes;
    }
  }

  /// The choices of the two products are those of their template, after "scores_" or "values_".
  Plan plan_part(const Part& part, std::string_view prefix) const {
    Chooser defaults;
    if (part.workload.kind != Workload::Kind::Anchored)
      return plan_generic(part.workload, cpu_, defaults);
    const std::string_view name =
        std::holds_alternative<InKernel>(part.operands[0]) ? "scores" : "values";
    if (dot_rows_applies(part.workload, cpu_) && places_.strips.tiles() == 1)
      return plan_scores_of_few_rows(part.workload, part.fetches_values, cpu_);
    Chooser own([&](const Choice& choice) {
      return chooser_.choose(fmt::format("{}{}_{}", prefix, name, choice.name), choice.options,
                             choice.preferred);
    });
    return plan_matmul_strip(part.workload, places_.strips.extent(), cpu_, own);
  }

  void share_out(std::vector<Part> parts, const Dim& count) {
    const Dim queries = places_.strips.even_size();
    places_.given_rows = queries.highest();
    places_.given_columns = workload_.result.sizes.back().highest();
    places_.given_blocks = count.highest();
    plan_.temporary_bytes =
        heads_.highest() * count.highest() * places_.given_elements() * byte_size(DType::Float32);
    const std::vector<Part> first = starting_parts(workload_, queries);
    parts.insert(parts.begin(), first.begin(), first.end());
    std::ranges::move(handing_parts(workload_, queries), std::back_inserter(parts));
    shared_.tasks = heads_ * count;
    add_block(parts, count, std::nullopt, "", /*as_tasks=*/true);
  }

  /// Has each task run `parts` `count` times: for the blocks from the first on, or else for
  /// `block`. Or there are `count` times as many tasks.
  void add_block(const std::vector<Part>& parts, const Dim& count, const std::optional<Dim>& block,
                 std::string_view prefix, bool as_tasks = false) {
    Phase& phase = as_tasks ? shared_ : strips_;
    StepLoop packing{.rounds = count};
    StepLoop working{.rounds = as_tasks ? 1 : count};
    for (const Part& part : parts) {
      const Plan own = plan_part(part, prefix);
      PartPlaces places = places_;
      places.part = part;
      places.block = block;
      places.temporary_offset = plan_.temporary_bytes;
      places.blocks_per_head = count.highest();
      if (own.phases.size() > 1) {
        places.temporary_elements = own.temporary_bytes / byte_size(own.unit->left);
        packing.inner.push_back(loop_over(own.phases.front(), places, 1));
        packing_.estimated_cycles += own.phases.front().estimated_cycles * typical(heads_ * count);
      }
      places.is_task_a_block = as_tasks;
      working.inner.push_back(
          loop_over(own.phases.back(), places, as_tasks ? count : places_.strips.tiles()));
      phase.estimated_cycles += own.phases.back().estimated_cycles * typical(strips_.tasks * count);
      plan_.temporary_bytes +=
          round_up(heads_.highest() * count.highest() * own.temporary_bytes, kCacheLine);
      plan_.scratch_bytes =
          std::max(plan_.scratch_bytes, places.scratch_offset + own.scratch_bytes);
    }
    if (!packing.inner.empty()) packing_.loops.push_back(std::move(packing));
    phase.loops.push_back(std::move(working));
  }

  const Workload& workload_;
  Split blocks_;
  const CpuModel& cpu_;
  Chooser& chooser_;
  PartPlaces places_;
  Plan plan_{.writes_once = false};
  Dim heads_ =
      element_count(workload_.links[0].result.sizes, 0, workload_.links[0].result.rank() - 2);
  Phase packing_{heads_};
  Phase shared_;
  Phase strips_;
};

/// The scores of the tallest strip should stay in L2, beside the keys and values that pass.
Split choose_blocks_of_keys(const Workload& workload, const CpuModel& cpu, Chooser& chooser) {
  const Dim& keys = workload.links[0].result.sizes.back();
  if (shares_blocks(workload, cpu)) return Split::of(keys, kSharedKeys);
  const int64_t fitting =
      round_up(cpu.l2_bytes / 3 / (kTallestStrip * byte_size(DType::Float32)), kKeysUnit);
  // A second block doubles the code, so a range is granted more.
  if (!has_running_softmax(workload) || keys.highest() <= (keys.is_constant() ? 1 : 2) * fitting)
    return Split::of(keys, keys.highest());
  const int64_t preferred =
      keys.is_constant() ? round_up(Split::balanced(keys, fitting).factor(), kKeysUnit) : fitting;
  Ints sizes;
  for (const Split& units :
       candidate_splits(ceil_div(keys.highest(), kKeysUnit), {1, 4 * fitting / kKeysUnit}))
    sizes.push_back(Split::of(keys, units.factor() * kKeysUnit).factor());
  return Split::of(keys, chooser.choose("keys", sizes, Split::of(keys, preferred).factor()));
}

/// Near `height`, the one that wastes least on partial tiles and on the last strip's overlap.
int64_t best_height(const Workload& workload, int64_t queries, int64_t height, const Split& blocks,
                    const CpuModel& cpu) {
  const auto heights =
      std::views::iota(height * 2 / 3, std::min(height * 3 / 2, kTallestStrip) + 1);
  return std::ranges::min(heights, {}, [&](int64_t rows) {
    Chooser defaults;
    return AttentionPlanner(workload, Split::of(queries, rows), blocks, cpu, defaults)
        .plan()
        .phases.back()
        .estimated_cycles;
  });
}

}  // namespace

Plan plan_attention(const Workload& workload, const CpuModel& cpu, Chooser& chooser) {
  const Split blocks = choose_blocks_of_keys(workload, cpu, chooser);
  const Dim& queries = workload.links[0].result.sizes.end()[-2];
  // Each strip reads all keys and values again, so it is about as tall as half of L2 allows.
  const int64_t row_bytes = Split::typical_extent(blocks.even_size()) * byte_size(DType::Float32);
  if (dot_rows_applies(workload.links[0], cpu))
    return AttentionPlanner(workload, Split::of(queries, queries.highest()), blocks, cpu, chooser)
        .plan();
  const int64_t height = std::clamp<int64_t>(cpu.l2_bytes / 2 / row_bytes, 12, kTallestStrip);
  const int64_t preferred = queries.is_constant() && queries.value() > height
                                ? best_height(workload, queries.value(), height, blocks, cpu)
                                : Split::balanced(queries, height).factor();
  const Split strips = chooser.split("strip", queries, {1, 4 * height}, preferred);
  return AttentionPlanner(workload, strips, blocks, cpu, chooser).plan();
}

}  // namespace nncc
