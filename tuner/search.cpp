#include "tuner/search.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "compiler/support/maps.h"

namespace nncc {
namespace {

/// How far a kind of move may be better than the model thinks, before its first trial anywhere and
/// before its first on a workload.
constexpr double kDoubtAnywhere = 0.1;
constexpr double kDoubtOnWorkload = 0.03;
/// Each further move in a candidate is more likely to lose than to gain.
constexpr double kCostOfAMove = 0.02;
/// One disaster must not condemn a kind of move.
constexpr double kLargestSurprise = 0.25;
constexpr std::string_view kSeedMove = "seed";

double predicted_gain(const Candidate& candidate, const Plan& best) {
  return std::log((best.estimated_cycles() + 1) / (candidate.plan.estimated_cycles() + 1));
}

/// Only the choices that tuning has moved. The others follow the model, since they may depend on
/// the one that moves next.
Schedule departures_of(const Plan& plan) {
  Schedule schedule{plan.template_name, plan.template_version};
  for (const Choice& choice : plan.choices) {
    if (choice.value != choice.preferred) schedule.choices[choice.name] = choice.value;
  }
  return schedule;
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

std::string name_switch(const Plan& best, std::string_view template_name) {
  return fmt::format("{} to default {}", best.template_name, template_name);
}

}  // namespace

bool Candidate::is_seed() const { return moves[0] == kSeedMove; }

std::vector<Candidate> Search::neighbours(const Workload& workload, const Plan& best) const {
  std::vector<Candidate> found;
  for (const Template* other : competing_templates(workload, cpu_, goal_))
    found.push_back({make_plan(*other, workload, cpu_), {name_switch(best, other->name)}});
  for (const Choice& choice : best.choices) {
    for (const int64_t value : nearby_values(choice)) {
      Schedule schedule = departures_of(best);
      schedule.choices[choice.name] = value;
      found.push_back(
          {replay(schedule, workload, cpu_, goal_).value(), {name_move(best, choice, value)}});
    }
  }
  return found;
}

/// Several moves at once, at random: some gains need two choices to change together.
std::vector<Candidate> Search::leaps(const Workload& workload, const Plan& best,
                                     int64_t most_moves) {
  constexpr int kLeaps = 24;
  const auto below = [&](size_t count) { return random_() % count; };
  const std::vector<const Template*> templates = competing_templates(workload, cpu_, goal_);
  std::vector<Candidate> found;
  for (int i = 0; i < kLeaps; ++i) {
    Candidate candidate{best};
    if (const Template& other = *templates[below(templates.size())];
        other.name != best.template_name && below(2) == 0) {
      candidate = {make_plan(other, workload, cpu_), {name_switch(best, other.name)}};
    }
    std::vector<Choice> choices = candidate.plan.choices;
    std::ranges::shuffle(choices, random_);
    choices.resize(std::min(choices.size(), 1 + below(most_moves)));
    Schedule schedule = departures_of(candidate.plan);
    for (const Choice& choice : choices) {
      const int64_t value = choice.options[below(choice.options.size())];
      if (value == choice.value) continue;
      schedule.choices[choice.name] = value;
      candidate.moves.push_back(name_move(candidate.plan, choice, value));
    }
    candidate.plan = replay(schedule, workload, cpu_, goal_).value();
    found.push_back(std::move(candidate));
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
      const bool has_same_sizes = entry->first.is_similar_to(key);
      if (!has_same_sizes && (setting != setting_ || found.size() >= kMostSeeds)) continue;
      const auto winners = winners_of(entry->second);
      const std::optional<Plan> plan =
          winners.empty() ? std::nullopt : replay(winners[0]->first, workload, cpu_, goal_);
      if (plan)
        found.push_back({*plan, {has_same_sizes ? std::string(kSeedMove) : "seed of other sizes"}});
    }
  }
  return found;
}

Search::Belief Search::belief_in(const std::string& move, const WorkloadKey& workload) const {
  const Surprises all = find_or_empty(anywhere_, move);
  const Surprises own = find_or_empty(by_workload_, {workload.without_context(), move});
  // The mean of all workloads counts as one trial on this one.
  return {(all.sum / (all.count + 1) + own.sum) / (own.count + 1),
          kDoubtAnywhere / (all.count + 1) + kDoubtOnWorkload / (own.count + 1)};
}

double Search::expected_gain(const Candidate& candidate, const Plan& best,
                             const WorkloadKey& key) const {
  double gain = predicted_gain(candidate, best);
  for (const std::string& move : candidate.moves) gain += belief_in(move, key).surprise;
  return gain;
}

double Search::promise(const Candidate& candidate, const Plan& best, const WorkloadKey& key) const {
  // A seed has won already, whatever the model thinks of it.
  if (candidate.is_seed()) return std::numeric_limits<double>::max();
  double doubt = 0;
  for (const std::string& move : candidate.moves) doubt += belief_in(move, key).doubt;
  const auto moves = static_cast<double>(candidate.moves.size());

  return expected_gain(candidate, best, key) + doubt / moves - kCostOfAMove * moves;
}

std::vector<Candidate> Search::propose(const Workload& workload, const Plan& best) {
  const WorkloadKey key = WorkloadKey::of(workload);
  const Standings& tried = history_.standings(setting_, key);
  const std::vector<const Standings*> similar = history_.similar_standings(setting_, key);
  // Similar workloads search together: what one has tried, the others take only if it won.
  const auto is_known = [&](const Candidate& candidate, const Schedule& schedule) {
    const auto has_it = [&](const Standings* standings) { return standings->contains(schedule); };
    return has_it(&tried) || (!candidate.is_seed() && std::ranges::any_of(similar, has_it));
  };
  std::set<Schedule> seen = {Schedule::of(best)};
  std::multimap<double, Candidate, std::greater<>> ranked;
  const auto rank = [&](std::vector<Candidate> candidates) {
    for (Candidate& candidate : candidates) {
      const Schedule schedule = Schedule::of(candidate.plan);
      if (candidate.moves.empty() || is_known(candidate, schedule) || !seen.insert(schedule).second)
        continue;
      const double score = promise(candidate, best, key);
      ranked.emplace(score, std::move(candidate));
    }
  };
  rank(seeds(workload));
  rank(neighbours(workload, best));
  constexpr size_t kEnough = 8;
  constexpr int64_t kMostMoves = 10;
  int64_t moves = 3;
  do {
    rank(leaps(workload, best, moves));
  } while (ranked.size() < kEnough && ++moves <= kMostMoves);

  // A second candidate with the same moves would teach less than one with others.
  std::vector<Candidate> firsts;
  std::vector<Candidate> repeats;
  std::set<std::vector<std::string>> taken;
  for (auto& [score, candidate] : ranked)
    (taken.insert(candidate.moves).second ? firsts : repeats).push_back(std::move(candidate));
  std::ranges::move(repeats, std::back_inserter(firsts));
  return firsts;
}

void Search::learn(const WorkloadKey& workload, const Candidate& candidate, const Plan& best,
                   double speedup) {
  const double error = std::log(speedup) - expected_gain(candidate, best, workload);
  for (const std::string& move : candidate.moves) {
    const double surprise = std::clamp(
        belief_in(move, workload).surprise + error / static_cast<double>(candidate.moves.size()),
        -kLargestSurprise, kLargestSurprise);
    for (Surprises* surprises :
         {&anywhere_[move], &by_workload_[{workload.without_context(), move}]}) {
      surprises->sum += surprise;
      ++surprises->count;
    }
  }
}

}  // namespace nncc
