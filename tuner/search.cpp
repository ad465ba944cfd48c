#include "tuner/search.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace nncc {
namespace {

/// How far a kind of move that has not been tried may be better than the model thinks.
constexpr double kOptimism = 0.1;
constexpr std::string_view kSeedMove = "seed";

double predicted_gain(const Candidate& candidate, const Plan& best) {
  return std::log((best.estimated_cycles() + 1) / (candidate.plan.estimated_cycles() + 1));
}

/// The next options on either side, and those nearest to a half, double, quarter and fourfold.
std::set<int64_t> nearby_values(const Choice& choice) {
  const auto current = std::ranges::find(choice.options, choice.value);
  std::set<int64_t> values = {choice.value / 4, choice.value / 2, choice.value * 2,
                              choice.value * 4, choice.preferred};
  if (current != choice.options.begin()) values.insert(current[-1]);
  if (current + 1 != choice.options.end()) values.insert(current[1]);
  values.erase(choice.value);
  return values;
}

std::string name_move(const Plan& plan, const Choice& choice, int64_t value) {
  const bool is_far =
      std::max(value, choice.value) > 2 * std::max<int64_t>(std::min(value, choice.value), 1);
  return fmt::format("{} {} {}{}", plan.template_name, choice.name, is_far ? "far " : "",
                     value > choice.value ? "up" : "down");
}

}  // namespace

std::vector<Candidate> Search::neighbours(const Workload& workload, const Plan& best) const {
  std::vector<Candidate> found;
  for (const Template* other : competing_templates(workload, cpu_, goal_)) {
    if (other->name != best.template_name) {
      found.push_back({make_plan(*other, workload, cpu_),
                       fmt::format("{} to {}", best.template_name, other->name)});
    }
  }
  // Choices that tuning has not moved follow the model, since they may depend on the one that
  // moves.
  Schedule moved{best.template_name, best.template_version};
  for (const Choice& choice : best.choices) {
    if (choice.value != choice.preferred) moved.choices[choice.name] = choice.value;
  }
  for (const Choice& choice : best.choices) {
    for (const int64_t value : nearby_values(choice)) {
      Schedule schedule = moved;
      schedule.choices[choice.name] = value;
      found.push_back(
          {replay(schedule, workload, cpu_, goal_).value(), name_move(best, choice, value)});
    }
  }
  return found;
}

/// The best schedules of the same operator at any sizes, also from other targets and thread counts.
std::vector<Candidate> Search::seeds(const Workload& workload) const {
  constexpr size_t kMostSeeds = 16;
  const WorkloadKey key = WorkloadKey::of(workload);
  std::vector<Candidate> found;
  for (const auto& [setting, workloads] : history_.settings()) {
    for (auto entry = workloads.lower_bound({key.operation});
         entry != workloads.end() && entry->first.operation == key.operation; ++entry) {
      const bool has_same_sizes = entry->first.operands == key.operands;
      if (!has_same_sizes && (setting != setting_ || found.size() >= kMostSeeds)) continue;
      const auto winners = winners_of(entry->second);
      const std::optional<Plan> plan =
          winners.empty() ? std::nullopt : replay(winners[0]->first, workload, cpu_, goal_);
      if (plan)
        found.push_back({*plan, has_same_sizes ? std::string(kSeedMove) : "seed of other sizes"});
    }
  }
  return found;
}

double Search::promise(const Candidate& candidate, const Plan& best) const {
  const auto found = surprises_.find(candidate.move);
  const Surprise surprise = found != surprises_.end() ? found->second : Surprise();
  const auto count = static_cast<double>(surprise.count + 1);
  const double head_start = candidate.move == kSeedMove ? kOptimism : 0;
  return predicted_gain(candidate, best) + surprise.sum / count + kOptimism / std::sqrt(count) +
         head_start;
}

std::optional<Candidate> Search::propose(const Workload& workload, const Plan& best) const {
  std::vector<Candidate> candidates = seeds(workload);
  std::ranges::move(neighbours(workload, best), std::back_inserter(candidates));
  const Standings& tried = history_.standings(setting_, WorkloadKey::of(workload));
  std::erase_if(candidates, [&](const Candidate& candidate) {
    const Schedule schedule = Schedule::of(candidate.plan);
    return tried.contains(schedule) || schedule == Schedule::of(best);
  });
  if (candidates.empty()) return std::nullopt;
  return *std::ranges::max_element(
      candidates, {}, [&](const Candidate& candidate) { return promise(candidate, best); });
}

void Search::learn(const Candidate& candidate, const Plan& best, double speedup) {
  Surprise& surprise = surprises_[candidate.move];
  surprise.sum += std::log(speedup) - predicted_gain(candidate, best);
  ++surprise.count;
}

}  // namespace nncc
