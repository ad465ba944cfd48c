#include "driver/options.h"

#include "driver/calibration/samples.h"

namespace nncc {

std::vector<Path> Options::logs_to_read() const {
  std::error_code ignored;
  const bool takes_default =
      tuning_logs.empty() && !ignores_logs && std::filesystem::exists(kDefaultLog, ignored);
  return takes_default ? std::vector<Path>{kDefaultLog} : tuning_logs;
}

LogSettings Options::log_settings() const {
  const bool runs_elsewhere = is_for_shipping || device().is_emulated();
  return {.files = logs_to_read(),
          .threads = threads > 0 ? threads : device().facts().fast_cpus,
          .prefers_most_threads = threads == 0 && runs_elsewhere,
          .are_required = requires_tuning};
}

CompileSettings Options::compile_settings() const {
  std::optional<Calibration> samples;
  if (!calibration.empty())
    samples = {std::bind_front(open_samples, calibration, import), max_error};
  return {title(), platforms,      goal,  weight_type, precision, samples,
          weights, log_settings(), dumps, cache,       jobs};
}

}  // namespace nncc
