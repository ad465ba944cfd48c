// A packing follows from the template, the width of a vector and a few choices. So one plan leads,
// and the others take those from it, computing on vectors of its width.

#include "schedules/shared_packing.h"

#include <algorithm>
#include <limits>
#include <random>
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

bool follows(const Plan& plan, const Plan& leader) {
  return plan.template_name == leader.template_name && plan.vector_bytes == leader.vector_bytes &&
         packing_choices(plan) == packing_choices(leader);
}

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

Tensor made_up_weights(const Layout& layout) {
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): builds must repeat.
  std::string bytes(layout.type().bytes(), '\0');
  // Without the top two bits of any byte, a float is finite.
  for (char& byte : bytes) byte = static_cast<char>(random() % 64);
  return {layout.dtype, to_sizes(layout.sizes), std::move(bytes)};
}

/// Shared weights must not rest only on what templates say of their choices.
void check_packings(const Workload& workload, std::span<const Plan> plans) {
  for (const auto& [operand, packing] : plans[0].packings) {
    const Tensor weights = made_up_weights(workload.operands[operand].layout);
    const std::string packed = packing.pack(weights);
    for (const Plan& plan : plans.subspan(1)) {
      ensure(plan.packings.size() == plans[0].packings.size() && plan.packings.contains(operand) &&
                 plan.packings.at(operand).pack(weights) == packed,
             "plans that are to share their weights pack them differently");
    }
  }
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
  check_packings(workload, best);
  return best;
}

}  // namespace nncc
