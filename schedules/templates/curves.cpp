#include "schedules/templates/curves.h"

#include <unordered_map>

#include "schedules/lookups.h"
#include "schedules/parts/costs.h"
#include "schedules/templates/declarations.h"

namespace nncc {
namespace {

struct Curve {
  te::Expr from;
  te::Expr to;
};

/// Replaces some nodes of `root`, each by the expression beside it.
te::Expr replaced(const te::Expr& root, std::unordered_map<const te::Node*, te::Expr> rebuilt) {
  for (const te::Expr& expr : te::post_order(root)) {
    te::Node node = *expr.get();
    for (te::Expr& arg : node.args) arg = rebuilt.at(arg.get());
    rebuilt.try_emplace(expr.get(), std::move(node));
  }
  return rebuilt.at(root.get());
}

double saved_cycles(const Curve& curve, const CpuModel& cpu) {
  const double computed =
      vector_cycles(replaced(curve.to, {{curve.from.get(), te::reduced(curve.from->dtype)}}), cpu);
  return computed * static_cast<double>(byte_size(DType::Float32)) - cpu.lookup_cycles;
}

/// The one that a table saves most on.
std::optional<Curve> find_curve(const te::Expr& root, const CpuModel& cpu) {
  // A node that is not here depends on more than one byte. A scalar depends on none.
  std::unordered_map<const te::Node*, std::optional<te::Expr>> byte_of;
  std::optional<Curve> best;
  for (const te::Expr& node : te::post_order(root)) {
    bool is_simple = node->kind != te::Kind::Axis && node->kind != te::Kind::Reduced;
    std::optional<te::Expr> byte;
    for (const te::Expr& arg : node->args) {
      const auto found = byte_of.find(arg.get());
      is_simple = is_simple && found != byte_of.end() &&
                  (!byte || !found->second || byte->get() == found->second->get());
      if (is_simple && found->second) byte = found->second;
    }
    if (is_simple || is_byte(node->dtype)) byte_of[node.get()] = is_simple ? byte : node;
    if (!is_simple || !byte || !is_byte(node->dtype)) continue;
    if (const Curve curve{*byte, node};
        !best || saved_cycles(curve, cpu) > saved_cycles(*best, cpu))
      best = curve;
  }
  return best;
}

/// With the operands of `workload`, and no anchor.
Workload pointwise(const Workload& workload, const Layout& result, const te::Expr& value) {
  return {.operands = workload.operands,
          .result = result,
          .computation = te::single_stage({result.sizes, value})};
}

Plan plan_by_default(const Workload& workload, const CpuModel& cpu) {
  Chooser defaults;
  return plan_generic(workload, cpu, defaults);
}

/// Appends the phases of `part`, whose steps find some regions elsewhere. The table comes first in
/// the temporary, before all that those have there.
void append(Plan& plan, const std::vector<Phase>& part, const std::map<Region, Region>& places) {
  for (const Phase& phase : part) {
    plan.phases.emplace_back(phase).relocate([places](Region region) {
      if (places.contains(region)) return places.at(region);
      if (region.base == Region::Base::Temporary) region.byte_offset += kTableEntries;
      return region;
    });
  }
}

bool loads_first_operand(const te::Expr& root) {
  return std::ranges::any_of(te::post_order(root), [](const te::Expr& node) {
    return node->is_load() && node->source == te::operand(0);
  });
}

bool uses_reduction(const te::Expr& root) {
  return std::ranges::any_of(te::post_order(root),
                             [](const te::Expr& node) { return node->kind == te::Kind::Reduced; });
}

}  // namespace

Plan plan_with_table(const Workload& workload, const CpuModel& cpu,
                     const std::function<Plan(const Workload&)>& plan_rest) {
  const bool is_plain = workload.has_expression() && workload.computation.stages.size() == 1;
  if (!is_plain || workload.result.count().typical() < 4 * kTableEntries)
    return plan_rest(workload);
  const te::Expr& value = workload.computation.result().value;
  const std::optional<Curve> curve = find_curve(value, cpu);
  // The bytes take one more trip through the cache.
  const double trip_cycles = 2 * static_cast<double>(cpu.vector_bytes) / cpu.l2_bytes_per_cycle;
  if (!curve || saved_cycles(*curve, cpu) < 2 * trip_cycles) return plan_rest(workload);

  // The rest reads the table as one more operand, and the bytes that an anchor makes as its first.
  const int64_t table = std::ssize(workload.operands);
  const Layout entries = Layout::dense(curve->to->dtype, {kTableEntries});
  const bool has_head = workload.anchor.has_value();
  const bool is_in_place = is_byte(workload.result.dtype) && workload.strips == 0;
  Layout bytes = is_in_place ? workload.result : Layout::dense(DType::UInt8, workload.result.sizes);
  bytes.dtype = curve->from->dtype;
  const te::Expr byte =
      has_head ? te::load(te::operand(0), bytes.dtype, te::axes(bytes.rank())) : curve->from;
  const te::Expr entry = te::load(te::operand(table), entries.dtype,
                                  {te::cast(DType::Index, te::cast(DType::UInt8, byte))});
  Workload tail = pointwise(workload, workload.result,
                            replaced(value, {{curve->to.get(), entry}, {curve->from.get(), byte}}));
  tail.operands.push_back({entries});
  if (has_head) {
    tail.operands[0] = {bytes};
    const te::Expr beside_byte = replaced(value, {{curve->from.get(), te::axis(0)}});
    if (uses_reduction(beside_byte) || loads_first_operand(beside_byte) ||
        !uses_reduction(curve->from))
      return plan_rest(workload);
  }

  Workload head = workload;
  head.result = bytes;
  head.computation.stages[0].value = curve->from;
  Plan plan = plan_rest(has_head ? head : tail);
  const std::vector<Phase> own = std::exchange(plan.phases, {});
  plan.temporary_bytes = kTableEntries + round_up(plan.temporary_bytes, kCacheLine);
  const Region bytes_region =
      is_in_place ? Region::result() : Region::temporary(plan.temporary_bytes);
  if (has_head && !is_in_place) plan.temporary_bytes += bytes.type().bytes();
  plan.writes_once = plan.writes_once && !has_head;

  const te::Expr each = te::cast(bytes.dtype, te::cast(DType::Int32, te::axis(0)));
  append(plan,
         plan_by_default(
             pointwise(workload, entries, replaced(curve->to, {{curve->from.get(), each}})), cpu)
             .phases,
         {{Region::result(), Region::temporary()}});
  plan.phases[0].prepares_weights = true;
  std::map<Region, Region> places = {{Region::of_operand(table), Region::temporary()}};
  if (has_head) {
    append(plan, own, {{Region::result(), bytes_region}});
    places[Region::of_operand(0)] = bytes_region;
  }
  append(plan, has_head ? plan_by_default(tail, cpu).phases : own, places);
  return plan;
}

}  // namespace nncc
