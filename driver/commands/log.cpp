#include <algorithm>
#include <unordered_set>

#include "driver/commands/commands.h"
#include "driver/outputs.h"
#include "driver/table.h"
#include "driver/tuning_logs.h"
#include "support/log.h"
#include "support/text.h"
#include "tuner/log_file.h"

namespace nncc {
namespace {

std::vector<Path> given_logs(const Options& options) {
  return options.tuning_logs.empty() ? std::vector<Path>{kDefaultLog} : options.tuning_logs;
}

/// Lines are copied as they are, so fields and formats that this version does not know survive.
ExitStatus write_lines(const Options& options, const std::function<bool(const Record&)>& keeps) {
  std::string text;
  std::unordered_set<std::string> seen;
  int64_t total = 0;
  for (const Path& log : given_logs(options)) {
    std::error_code ignored;
    if (std::filesystem::equivalent(log, options.new_log, ignored)) {
      throw UsageError(
          fmt::format("{} is an input, and inputs are never rewritten", in_quotes(log.string())),
          "-o another.jsonl");
    }
    read_log(log, [&](std::string_view line, const Record* record) {
      ++total;
      if ((record == nullptr || keeps(*record)) && seen.emplace(line).second)
        text.append(line) += '\n';
    });
  }
  if (options.new_log.empty()) {
    fmt::print("{}", text);
  } else {
    write_output(new_log_file(options.new_log), text);
  }
  logging::info("kept {} of {} records", seen.size(), total);
  return ExitStatus::Done;
}

}  // namespace

ExitStatus log_show_command(const Options& options) {
  const History history = History::read(given_logs(options));
  if (history.settings().empty()) logging::info("note: there are no records");
  for (const auto& [setting, workloads] : history.settings()) {
    Rows rows = {{"tried", "rejected", "ms", "speedup", "workload", "best schedule"}};
    for (const auto& [key, standings] : workloads) {
      const auto winners = winners_of(standings);
      const auto rejected = std::ranges::count_if(
          standings, [](const auto& entry) { return entry.second.is_rejected; });
      rows.push_back(
          {std::to_string(standings.size()), std::to_string(rejected),
           winners.empty() ? "" : fmt::format("{:.3f}", winners[0]->second.seconds() * 1e3),
           winners.empty() ? "" : fmt::format("{:.2f}", winners[0]->second.speedup()),
           printable(key.operation.substr(0, key.operation.find(' ')) + " " + key.operands),
           winners.empty() ? "default" : printable(to_string(winners[0]->first))});
    }
    fmt::print("{}\n", describe(setting));
    print_table(rows, ">>>><<", "  ");
  }
  return ExitStatus::Done;
}

ExitStatus log_merge_command(const Options& options) {
  return write_lines(options, [](const Record&) { return true; });
}

ExitStatus log_prune_command(const Options& options) {
  const History history = History::read(given_logs(options));
  // Rejections stay too: without them, merging with another log could bring a bad schedule back.
  return write_lines(options, [&](const Record& record) {
    const auto winners = winners_of(history.standings(record.setting, record.workload));
    const bool is_default = record.seconds == record.default_seconds;
    return !record.is_ok() || is_default ||
           (!winners.empty() && winners[0]->first == record.schedule);
  });
}

}  // namespace nncc
