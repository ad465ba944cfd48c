#pragma once

#include "driver/options.h"

namespace nncc {

enum class ExitStatus : uint8_t { Done = 0, BadInput = 1, WrongUsage = 2, Differs = 3, Bug = 70 };

ExitStatus build_command(const Options& options);
ExitStatus tune_command(const Options& options);
/// Says for which setting this machine or its device can measure, or fails with the reason.
ExitStatus offer_command(const Options& options);
ExitStatus run_command(const Options& options);
ExitStatus bench_command(const Options& options);
ExitStatus inspect_command(const Options& options);
ExitStatus verify_command(const Options& options);
ExitStatus targets_command(const Options& options);
ExitStatus log_show_command(const Options& options);
ExitStatus log_merge_command(const Options& options);
ExitStatus log_prune_command(const Options& options);

}  // namespace nncc
