// A packing follows from the template, the width of a vector and a few choices. So one plan leads,
// and the others take those from it, computing on vectors of its width.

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

bool follows(const Plan& plan, const Plan& leader) { return plan.packings == leader.packings; }

bool can_run(const Plan& plan, const CpuModel& cpu) {
  return plan.unit == nullptr || plan.unit->own_feature.empty() || cpu.has(plan.unit->own_feature);
}

Plan as_misfit(Plan leader) {
  for (Phase& phase : leader.phases) phase.estimated_cycles *= kMisfit;
  leader.source = ScheduleSource::Default;
  return leader;
}

Plan follow(const Plan& leader, const Workload& workload, const CpuModel& own_cpu,
            const Plan& own) {
  if (follows(own, leader)) return own;
  const CpuModel cpu = own_cpu.with_vector_bytes(leader.vector_bytes);
  if (const Template* same = find_template(leader.template_name, workload, cpu)) {
    Plan plan = make_plan(*same, workload, cpu, Chooser::replaying(packing_choices(leader)));
    if (follows(plan, leader)) return plan;
  }
  return as_misfit(leader);
}

}  // namespace

std::vector<Plan> share_packing(const Workload& workload, std::span<const CpuModel> cpus,
                                std::vector<Plan> own, Goal goal) {
  if (cpus.size() == 1 ||
      std::ranges::all_of(own, [](const Plan& plan) { return plan.packings.empty(); }))
    return own;
  std::vector<Plan> leaders = own;
  std::set<int64_t> widths;
  for (const CpuModel& cpu : cpus) widths.insert(cpu.vector_bytes);
  for (const CpuModel& cpu : cpus) {
    for (const int64_t bytes : widths) {
      if (bytes != cpu.vector_bytes)
        leaders.push_back(default_plan(workload, cpu.with_vector_bytes(bytes), goal));
    }
  }
  std::vector<Plan> best;
  double least_slowdown = std::numeric_limits<double>::infinity();
  for (const Plan& leader : leaders) {
    if (!std::ranges::all_of(cpus, [&](const CpuModel& cpu) { return can_run(leader, cpu); }))
      continue;
    std::vector<Plan> plans;
    double slowdown = 0;
    for (size_t i = 0; i < cpus.size(); ++i) {
      plans.push_back(follow(leader, workload, cpus[i], own[i]));
      // A measured plan is better than its estimate says, so none counts as beating one's own.
      slowdown += std::max(plans[i].estimated_cycles() / own[i].estimated_cycles(), 1.0);
    }
    if (slowdown >= least_slowdown) continue;
    best = std::move(plans);
    least_slowdown = slowdown;
  }
  return best;
}

}  // namespace nncc
