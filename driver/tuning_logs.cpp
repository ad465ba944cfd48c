#include "driver/tuning_logs.h"

#include <algorithm>

#include "driver/table.h"
#include "support/log.h"
#include "support/text.h"

namespace nncc {
namespace {

/// A kernel is heavy from this share of the model's estimated time on.
constexpr double kHeavyShare = 0.01;

/// Without the triple and the features, which are long and mostly follow from the CPU.
std::string as_flags(const Setting& setting) {
  const std::vector<std::string> words = split(setting.target, " ");
  return fmt::format("-mcpu={} --threads {}", printable(words[words.size() > 1 ? 1 : 0]),
                     setting.threads);
}

std::string contrast_settings(const Setting& own, const History& history) {
  const bool flags_differ = std::ranges::none_of(history.settings(), [&](const auto& entry) {
    return as_flags(entry.first) == as_flags(own);
  });
  const auto text_of = [&](const Setting& setting) {
    return flags_differ ? as_flags(setting) : describe(setting);
  };
  std::set<std::string> others;
  for (const auto& [other, workloads] : history.settings()) others.insert(text_of(other));
  return fmt::format("this is for {}, and its records are for {}", text_of(own),
                     fmt::join(others, "; "));
}

std::string why_nothing_applies(const ScheduledProgram& scheduled, const History& history,
                                const Setting& setting) {
  if (history.workloads(setting).empty() && history.workloads(setting.estimated()).empty()) {
    return history.settings().empty() ? "it has no records that this version of nncc can use"
                                      : contrast_settings(setting, history);
  }
  const bool has_these_layers =
      std::ranges::any_of(scheduled.routines, [&](const Routine& routine) {
        const WorkloadKey key = WorkloadKey::of(routine.workload);
        return !history.standings(setting, key).empty() ||
               !history.standings(setting.estimated(), key).empty();
      });
  return has_these_layers
             ? "its trials of these layers failed, or are for schedules that no longer apply"
             : "its records are for other layers";
}

void require_heavy_kernels_tuned(const ScheduledProgram& scheduled) {
  double total = 0;
  for (int64_t i = 0; i < std::ssize(scheduled.kernels); ++i)
    total += scheduled.plan_of(i).estimated_cycles();
  std::vector<std::string> untuned;
  for (const Routine& routine : scheduled.routines) {
    if (routine.plan.source != ScheduleSource::Default ||
        routine.plan.estimated_cycles() < kHeavyShare * total)
      continue;
    untuned.push_back(summarize(routine.workload));
  }
  if (untuned.empty()) return;
  throw UserError("--require-tuned: there is no record for " + list_names(untuned),
                  "nncc tune, with the same -mcpu and --threads");
}

}  // namespace

std::string describe(const Setting& setting) {
  return fmt::format("{} at {}{}", printable(setting.target), format_threads(setting.threads),
                     setting.is_estimate ? ", estimated" : "");
}

Setting setting_for(const Target& target, const LogSettings& logs, const History& history) {
  const std::string key = target.tuning_key();
  const int64_t logged = logs.prefers_most_threads ? history.most_threads(key) : 0;
  return {key, logged > 0 ? logged : logs.threads};
}

void report_log_use(const ScheduledProgram& scheduled, const History& history,
                    const Setting& setting, const CompileSettings& settings) {
  if (settings.logs.are_required) require_heavy_kernels_tuned(scheduled);
  if (settings.logs.files.empty() || scheduled.kernels.empty()) return;
  std::map<ScheduleSource, int64_t> counts;
  for (int64_t i = 0; i < std::ssize(scheduled.kernels); ++i) ++counts[scheduled.plan_of(i).source];
  const int64_t from_log = std::ssize(scheduled.kernels) - counts[ScheduleSource::Default];
  if (from_log == 0) {
    logging::warn("warning: the tuning log is of no use here, so all schedules are defaults: {}",
                  why_nothing_applies(scheduled, history, setting));
    return;
  }
  int64_t outdated = 0;
  for (const Routine& routine : scheduled.routines) {
    for (const auto* winner :
         winners_of(history.standings(setting, WorkloadKey::of(routine.workload)))) {
      if (replay_exactly(winner->first, routine.workload, scheduled.target.model)) break;
      ++outdated;
    }
  }
  logging::info(
      "{} of {} kernels come from the tuning log ({} measured, {} transferred, {} estimated; {}){}",
      from_log, scheduled.kernels.size(), counts[ScheduleSource::Measured],
      counts[ScheduleSource::Transferred], counts[ScheduleSource::Estimated],
      format_threads(setting.threads),
      outdated > 0 ? fmt::format("; {} of its winning schedules no longer apply", outdated) : "");
}

}  // namespace nncc
