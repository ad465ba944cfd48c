#include "tuner/history.h"

#include <algorithm>

#include "tuner/log_file.h"

namespace nncc {
namespace {

constexpr double kLeastSpeedup = 1.02;
/// Another epilogue or other strides shift the times a little, so a transfer needs more.
constexpr double kLeastTransferredSpeedup = 1.05;

template <typename Map>
const auto& find_or_empty(const Map& map, const typename Map::key_type& key) {
  static const typename Map::mapped_type empty;
  const auto found = map.find(key);
  return found != map.end() ? found->second : empty;
}

}  // namespace

std::pair<double, double> Standing::median() const {
  return samples.empty() ? std::pair(0.0, 0.0)
                         : *std::next(samples.begin(), (std::ssize(samples) - 1) / 2);
}

bool Standing::is_winner() const {
  return !is_rejected && samples.size() >= 2 && speedup() >= kLeastSpeedup;
}

std::vector<const Standings::value_type*> winners_of(const Standings& standings) {
  std::vector<const Standings::value_type*> winners;
  for (const auto& entry : standings) {
    if (entry.second.is_winner()) winners.push_back(&entry);
  }
  std::ranges::stable_sort(winners, {}, [](const auto* entry) { return -entry->second.speedup(); });
  return winners;
}

History History::read(std::span<const Path> logs) {
  History history;
  for (const Path& log : logs) {
    read_log(log, [&](std::string_view, const Record* record) {
      if (record != nullptr) history.add(*record);
    });
  }
  return history;
}

void History::add(const Record& record) {
  Standing& standing = settings_[record.setting][record.workload][record.schedule];
  if (!record.is_ok()) {
    standing.is_rejected = true;
    return;
  }
  standing.samples.emplace(record.speedup(), record.seconds);
}

const History::Workloads& History::workloads(const Setting& setting) const {
  return find_or_empty(settings_, setting);
}

const Standings& History::standings(const Setting& setting, const WorkloadKey& workload) const {
  return find_or_empty(workloads(setting), workload);
}

int64_t History::most_threads(const std::string& target) const {
  int64_t most = 0;
  for (const auto& [setting, workloads] : settings_) {
    if (setting.target == target) most = setting.threads;
  }
  return most;
}

std::optional<Plan> replay(const Schedule& schedule, const Workload& workload, const CpuModel& cpu,
                           Goal goal) {
  for (const Template* candidate : applicable_templates(workload, cpu, goal)) {
    if (candidate->name == schedule.template_name && candidate->version == schedule.version) {
      return make_plan(*candidate, workload, cpu, Chooser::replaying(schedule.choices));
    }
  }
  return std::nullopt;
}

std::optional<Plan> replay_exactly(const Schedule& schedule, const Workload& workload,
                                   const CpuModel& cpu, Goal goal) {
  std::optional<Plan> plan = replay(schedule, workload, cpu, goal);
  return plan && Schedule::of(*plan) == schedule ? plan : std::nullopt;
}

Plan select_plan(const History& history, const Setting& setting, const Workload& workload,
                 const CpuModel& cpu, Goal goal) {
  const auto exactly = [&](const Schedule& schedule) {
    return replay_exactly(schedule, workload, cpu, goal);
  };
  const auto from = [](Plan plan, ScheduleSource source) {
    plan.source = source;
    return plan;
  };
  const WorkloadKey key = WorkloadKey::of(workload);
  const Standings& own = history.standings(setting, key);
  for (const auto* winner : winners_of(own)) {
    if (const std::optional<Plan> plan = exactly(winner->first))
      return from(*plan, ScheduleSource::Measured);
  }
  Plan fallback = default_plan(workload, cpu, goal);
  if (!find_or_empty(own, Schedule::of(fallback)).samples.empty())
    return from(fallback, ScheduleSource::Measured);

  const History::Workloads& all = history.workloads(setting);
  for (auto similar = all.lower_bound({key.operation, key.operands});
       similar != all.end() && similar->first.operation == key.operation &&
       similar->first.operands == key.operands;
       ++similar) {
    for (const auto* winner : winners_of(similar->second)) {
      if (winner->second.speedup() < kLeastTransferredSpeedup || own.contains(winner->first))
        continue;
      if (const std::optional<Plan> plan = exactly(winner->first))
        return from(*plan, ScheduleSource::Transferred);
    }
  }
  return fallback;
}

}  // namespace nncc
