#include "schedules/program_plans.h"

#include <set>

#include "schedules/shared_packing.h"

namespace nncc {
namespace {

/// Of the time of all the kernels that read a constant, the share that one copy of it may cost. The
/// estimate does not know what that copy saves them in cache misses.
constexpr double kToleratedSlowdown = 0.1;

/// A workload, with its plan for each CPU.
struct Reader {
  const Workload* workload = nullptr;
  std::vector<Plan>* plans = nullptr;
  int64_t kernels = 0;

  const std::map<int64_t, Packing>& packings() const { return plans->front().packings; }
  double cycles_with(const std::vector<Plan>& some) const {
    double cycles = 0;
    for (const Plan& plan : some) cycles += plan.estimated_cycles();
    return cycles * static_cast<double>(kernels);
  }
};

using Group = std::vector<Reader*>;

/// What becomes of a group if one of its readers leads.
struct Outcome {
  std::map<Reader*, std::vector<Plan>> followers;
  double extra_cycles = 0;
  int64_t bytes = 0;
};

class WeightSharer {
 public:
  WeightSharer(std::span<const CpuModel> cpus, Goal goal) : cpus_(cpus), goal_(goal) {}

  void share_within(const Group& group) const {
    double budget = goal_ == Goal::Size ? std::numeric_limits<double>::infinity() : 0;
    for (const Reader* reader : group)
      budget += kToleratedSlowdown * reader->cycles_with(*reader->plans);
    std::vector<Outcome> outcomes;
    std::set<std::map<int64_t, Packing>> tried;
    for (const Reader* leader : group) {
      if (tried.insert(leader->packings()).second)
        outcomes.push_back(led_by(*leader, group, budget));
    }
    const auto best = std::ranges::min_element(outcomes, {}, [](const Outcome& outcome) {
      return std::pair(outcome.bytes, outcome.extra_cycles);
    });
    for (auto& [reader, plans] : best->followers) *reader->plans = std::move(plans);
  }

 private:
  /// A plan that was tuned stays as it is.
  std::optional<std::vector<Plan>> follow(const Reader& leader, const Reader& reader) const {
    std::vector<Plan> plans;
    for (size_t cpu = 0; cpu < cpus_.size(); ++cpu) {
      if ((*reader.plans)[cpu].source != ScheduleSource::Default) return std::nullopt;
      std::optional<Plan> plan = follow_packing((*leader.plans)[cpu], *reader.workload, cpus_[cpu]);
      if (!plan) return std::nullopt;
      plans.push_back(*std::move(plan));
    }
    return plans;
  }

  /// Those that lose least follow first, for as long as the budget lasts.
  Outcome led_by(const Reader& leader, const Group& group, double budget) const {
    std::multimap<double, std::pair<Reader*, std::vector<Plan>>> by_loss;
    for (Reader* const reader : group) {
      if (reader->packings() == leader.packings()) continue;
      if (std::optional<std::vector<Plan>> plans = follow(leader, *reader)) {
        const double loss = reader->cycles_with(*plans) - reader->cycles_with(*reader->plans);
        by_loss.emplace(loss, std::pair(reader, *std::move(plans)));
      }
    }
    Outcome outcome;
    for (auto& [loss, follower] : by_loss) {
      if (outcome.extra_cycles + loss > budget) break;
      outcome.extra_cycles += loss;
      outcome.followers.insert(std::move(follower));
    }
    std::set<std::pair<int64_t, Packing>> copies;
    for (Reader* const reader : group) {
      const auto& packings =
          outcome.followers.contains(reader) ? leader.packings() : reader->packings();
      copies.insert(packings.begin(), packings.end());
    }
    for (const auto& [operand, packing] : copies) outcome.bytes += packed_bytes(packing);
    return outcome;
  }

  std::span<const CpuModel> cpus_;
  Goal goal_;
};

/// The readers that packed constants connect, in the order of the program. `reader_of` is by
/// kernel.
std::vector<Group> find_groups(const Program& program, const std::vector<Reader*>& reader_of) {
  std::map<Reader*, Reader*> parents;
  const auto root_of = [&](Reader* reader) {
    while (parents.contains(reader)) reader = parents.at(reader);
    return reader;
  };
  std::map<ConstantIdentity, Reader*> first_readers;
  for (size_t i = 0; i < program.kernels.size(); ++i) {
    for (const auto& [operand, packing] : reader_of[i]->packings()) {
      const ConstantIdentity constant =
          program.identity_of(program.kernels[i].operands[operand].buffer);
      Reader* const first =
          root_of(first_readers.try_emplace(constant, reader_of[i]).first->second);
      if (Reader* const own = root_of(reader_of[i]); own != first) parents[own] = first;
    }
  }
  std::vector<Group> groups;
  std::map<Reader*, size_t> group_of_root;
  std::set<Reader*> seen;
  for (Reader* const reader : reader_of) {
    if (!seen.insert(reader).second) continue;
    const auto [entry, is_new] = group_of_root.try_emplace(root_of(reader), groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(reader);
  }
  std::erase_if(groups, [](const Group& group) { return group.size() == 1; });
  return groups;
}

}  // namespace

ProgramPlans::ProgramPlans(const Program& program, std::span<const CpuModel> cpus, Goal goal,
                           const PlanChooser& choose) {
  std::map<std::string, Reader> readers;
  std::vector<Reader*> reader_of;
  for (const Kernel& kernel : program.kernels) {
    const std::string text = to_string(kernel.workload);
    Reader& reader = readers[text];
    reader_of.push_back(&reader);
    if (reader.kernels++ > 0) continue;
    reader.workload = &kernel.workload;
    reader.plans = &plans_[text];
    *reader.plans = in_context(kernel.title(), [&] {
      std::vector<Plan> own;
      for (size_t cpu = 0; cpu < cpus.size(); ++cpu) own.push_back(choose(kernel.workload, cpu));
      return share_packing(kernel.workload, cpus, std::move(own));
    });
  }
  for (const Group& group : find_groups(program, reader_of))
    WeightSharer(cpus, goal).share_within(group);
}

}  // namespace nncc
