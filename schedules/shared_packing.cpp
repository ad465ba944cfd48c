#include "schedules/shared_packing.h"

#include <algorithm>
#include <limits>
#include <set>

namespace nncc {
namespace {

/// A guess at what it costs to run tiles that were made for other registers.
constexpr double kMisfit = 3;

std::map<std::string, int64_t> packing_choices(const Plan& plan) {
  std::map<std::string, int64_t> values;
  for (const Choice& choice : plan.choices) {
    if (choice.affects == Affects::Packing) values[choice.name] = choice.value;
  }
  return values;
}

bool can_run(const Plan& plan, const CpuModel& cpu) {
  return std::ranges::all_of(multiply_units(), [&](const MultiplyUnit& unit) {
    return unit.own_feature.empty() || !plan.needs(unit.own_feature) || cpu.has(unit.own_feature);
  });
}

Plan as_misfit(Plan leader) {
  for (Phase& phase : leader.phases) phase.estimated_cycles *= kMisfit;
  leader.source = ScheduleSource::Default;
  return leader;
}

std::optional<Plan> follow(const Plan& leader, const Workload& workload, const CpuModel& cpu,
                           const Plan& own) {
  if (own.packings == leader.packings) return own;
  if (std::optional<Plan> plan = follow_packing(leader, workload, cpu)) return plan;
  return can_run(leader, cpu) ? std::optional(as_misfit(leader)) : std::nullopt;
}

}  // namespace

std::optional<Plan> follow_packing(const Plan& leader, const Workload& workload,
                                   const CpuModel& cpu) {
  // As many lanes as the leader's take twice the bytes where only one of the two has float16.
  Ints widths = {leader.vector_bytes};
  if (allows_half_arithmetic(workload) && leader.computes_in_halves != cpu.computes_in_halves())
    widths.push_back(leader.computes_in_halves ? 2 * leader.vector_bytes : leader.vector_bytes / 2);
  for (const int64_t bytes : widths) {
    const CpuModel as_wide = cpu.with_vector_bytes(bytes);
    const Template* const same = find_template(leader.template_name, workload, as_wide);
    if (same == nullptr) continue;
    Plan plan = make_plan(*same, workload, as_wide, Chooser::replaying(packing_choices(leader)));
    if (plan.packings == leader.packings) return plan;
  }
  return std::nullopt;
}

std::vector<Plan> share_packing(const Workload& workload, std::span<const CpuModel> cpus,
                                std::vector<Plan> own) {
  if (cpus.size() == 1 ||
      std::ranges::all_of(own, [](const Plan& plan) { return plan.packings.empty(); }))
    return own;
  std::vector<Plan> leaders = own;
  std::set<int64_t> widths;
  for (const CpuModel& cpu : cpus) widths.insert(cpu.vector_bytes);
  for (const CpuModel& cpu : cpus) {
    for (const int64_t bytes : widths) {
      if (bytes != cpu.vector_bytes)
        leaders.push_back(default_plan(workload, cpu.with_vector_bytes(bytes)));
    }
  }
  std::vector<Plan> best;
  double least_slowdown = std::numeric_limits<double>::infinity();
  for (const Plan& leader : leaders) {
    std::vector<Plan> plans;
    double slowdown = 0;
    for (size_t i = 0; i < cpus.size(); ++i) {
      std::optional<Plan> plan = follow(leader, workload, cpus[i], own[i]);
      if (!plan) break;
      plans.push_back(*std::move(plan));
      // A measured plan is better than its estimate says, so none counts as beating one's own.
      slowdown += std::max(plans[i].estimated_cycles() / own[i].estimated_cycles(), 1.0);
    }
    if (plans.size() < cpus.size() || slowdown >= least_slowdown) continue;
    best = std::move(plans);
    least_slowdown = slowdown;
  }
  return best;
}

}  // namespace nncc
