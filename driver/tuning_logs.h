#pragma once

#include "codegen/scheduled_program.h"
#include "driver/compile_settings.h"
#include "tuner/history.h"

/// Which records of the tuning logs a build uses, and what it says about them.
namespace nncc {

std::string describe(const Setting& setting);

Setting setting_for(const Target& target, const LogSettings& logs, const History& history);

/// Says how many kernels came from the logs, and warns if none did. Enforces --require-tuned.
void report_log_use(const ScheduledProgram& scheduled, const History& history,
                    const Setting& setting, const CompileSettings& settings);

}  // namespace nncc
