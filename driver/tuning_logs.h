#pragma once

#include "codegen/scheduled_program.h"
#include "driver/options.h"
#include "tuner/history.h"

/// Which tuning logs a command uses, and what it says about them.
namespace nncc {

constexpr std::string_view kDefaultLog = "nncc-tuning.jsonl";

std::string describe(const Setting& setting);

/// Those that are named, or else the default one if it is there.
std::vector<Path> logs_to_read(const Options& options);

Setting setting_for(const Target& target, const Options& options, const History& history);

/// Says how many kernels came from the logs, and warns if none did. Enforces --require-tuned.
void report_log_use(const ScheduledProgram& scheduled, const History& history,
                    const Setting& setting, const Options& options);

}  // namespace nncc
