#include <algorithm>

#include "codegen/target/cpu_features.h"
#include "codegen/target/resolve.h"
#include "driver/commands/commands.h"
#include "driver/data/named_files.h"
#include "driver/tuning/cluster.h"
#include "driver/tuning/local.h"
#include "driver/tuning_logs.h"
#include "support/text.h"

namespace nncc {
namespace {

/// `build` takes no data, so it has to be told the sizes that --feed has settled.
std::string flags_for_fed_shapes(const Options& options, const Program& program) {
  const ImportOptions& import = options.import;
  if (options.feeds.empty() || !import.images.empty()) return {};
  std::string flags;
  for (const Port& input : program.inputs) {
    const bool has_flag = std::ranges::any_of(
        import.shapes, [&](const auto& shape) { return names_input(shape.first, input.name); });
    if (has_flag || !input.type.is_fixed()) continue;
    flags += " --shape " +
             shell_word(fmt::format("{}={}", input.name, fmt::join(input.type.sizes(), "x")));
  }
  return flags;
}

/// What a cluster's worker has decided.
std::string flags_for_worker(const Options& options, const Target& target) {
  const std::string attributes = attributes_toward(
      {target.features.begin(), target.features.end()},
      resolve_target({target.triple, target.cpu, options.target_flags.attributes}));
  return "-mcpu=" + target.cpu + (attributes.empty() ? "" : " -mattr=" + attributes);
}

/// The command as typed, without what only `tune` takes and with what a device has decided.
std::string build_command_line(const Options& options, const TunedModel& model) {
  std::set<std::string> dropped = {"--time",   "--trials", "--feed",
                                   "--device", "--report", "--cluster"};
  // These may be only for the photos of --feed.
  const bool has_pictures = !options.import.images.empty() || !options.calibration.empty();
  if (!has_pictures) dropped.insert({"--mean", "--std", "--rotate"});
  if (options.import.frame.empty() && options.calibration.empty())
    dropped.insert({"--fit", "--fill"});
  const std::string decided = options.cluster.empty()
                                  ? options.devices_flags
                                  : flags_for_worker(options, model.tuned.target);
  std::string line = "nncc build";
  for (size_t i = 1; i < options.arguments.size(); ++i) {
    const std::string& argument = options.arguments[i];
    const std::string flag = argument.substr(0, argument.find('='));
    const bool is_replaced = !decided.empty() && flag.ends_with("-mcpu");
    if (!dropped.contains(flag) && !is_replaced) {
      if (flag != "--estimate" && (flag != "--bgr" || has_pictures))
        line += " " + shell_word(argument);
    } else if (flag == argument) {
      ++i;
    }
  }
  line += flags_for_fed_shapes(options, model.tuned.program);
  if (!decided.empty()) line += ' ' + decided;
  if (options.threads == 0) line += fmt::format(" --threads {}", model.setting.threads);
  return options.tuning_logs.empty() ? fmt::format("{} --tuning-log {}", line, kDefaultLog) : line;
}

}  // namespace

ExitStatus tune_command(const Options& options) {
  TuningRun run(options);
  (options.cluster.empty() ? tune_locally : tune_on_cluster)(options, run);
  if (options.json) {
    fmt::print("{}\n", tuning_json(run));
  } else {
    print_tuning_tables(run);
    if (run.models.size() == 1) fmt::print("{}\n", build_command_line(options, run.models[0]));
  }
  if (!options.report.empty() && !run.models.empty()) write_tuning_report(options.report, run);
  return ExitStatus::Done;
}

ExitStatus offer_command(const Options& options) {
  const Setting setting = setting_for(options.target, options.log_settings(), {});
  const DeviceFacts& facts = options.device().facts();
  require(suits_device(options), "it has {}", facts.cpu);
  require(setting.threads <= facts.cpus, "it has {} CPUs", facts.cpus);
  check_devices(options, setting.threads);
  fmt::print("{}\n", describe(setting));
  return ExitStatus::Done;
}

}  // namespace nncc
