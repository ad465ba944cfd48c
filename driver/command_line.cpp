#include "driver/command_line.h"

#include "driver/exports.h"
#include "driver/flags/declarations.h"
#include "driver/flags/help.h"
#include "driver/flags/targets.h"
#include "driver/outputs.h"
#include "support/text.h"
#include "support/workers.h"

namespace nncc {
namespace {

struct Command {
  const char* name;
  /// Empty for one that is not listed.
  const char* purpose;
  /// One on each line.
  const char* examples;
  void (*add_flags)(CLI::App&, Options&, RawFlags&);
  ExitStatus (*run)(const Options&);
};

constexpr const char* kFirstSteps =
    "nncc inspect model.onnx\n"
    "nncc run model.onnx --feed in.npz --save out.npz\n"
    "nncc build model.onnx --name net -mcpu=cortex-a72\n"
    "nncc build --help";

constexpr Command kCommands[] = {
    {"build", "Write a library, its C header and a JSON description",
     "nncc build model.onnx --name net -o out -mcpu=cortex-a72\n"
     "nncc build model.onnx --shape 1x3x224x224 -mtriple=aarch64-linux-android\n"
     "nncc build model.onnx --emit=shared -mcpu=x86-64-v2,x86-64-v3",
     add_build_flags, build_command},
    {"tune", "Search for faster schedules, and append them to the tuning log",
     "nncc tune model.onnx -mcpu=native --threads 4 --time 60s\n"
     "nncc tune model.onnx --device ssh://pi@raspberrypi",
     add_tune_flags, tune_command},
    {"run", "Run the compiled model once",
     "nncc run model.onnx --feed in.npz --save out.npz\n"
     "nncc run model.onnx --feed photo.jpg --mean 127.5 --std 127.5 --labels labels.txt",
     add_run_flags, run_command},
    {"bench", "Measure latency",
     "nncc bench model.onnx -mcpu=native --threads 1 --profile\n"
     "nncc bench model.onnx --device adb:// --report profile.html",
     add_bench_flags, bench_command},
    {"inspect", "Show inputs, outputs, layers, cost, and what cannot be compiled",
     "nncc inspect model.onnx\n"
     "nncc inspect model.onnx --shape 1x3x224x224 --json",
     add_inspect_flags, inspect_command},
    {"verify", "Check the compiled kernels against the evaluator, or against given outputs",
     "nncc verify model.onnx -mcpu=cortex-a72 --device qemu\n"
     "nncc verify model.onnx --feed in.npz --expect out.npz",
     add_verify_flags, verify_command},
    {"targets", "List the platforms, and the CPUs of common devices", "nncc targets", nullptr,
     targets_command},
    // For the workers of a cluster.
    {"offer", "", "", add_target_flags, offer_command},
};

constexpr Command kLogCommands[] = {
    {"show", "List the best schedule of each workload", "nncc log show nncc-tuning.jsonl",
     add_log_reading_flags, log_show_command},
    {"merge", "Join logs, without repeated or damaged lines",
     "nncc log merge a.jsonl b.jsonl -o all.jsonl", add_log_writing_flags, log_merge_command},
    {"prune", "Join logs, and keep only what a build needs",
     "nncc log prune all.jsonl -o small.jsonl", add_log_writing_flags, log_prune_command},
};

void show_examples(CLI::App& app, const std::vector<std::string>& examples) {
  app.footer(fmt::format("Examples:\n  {}", fmt::join(examples, "\n  ")));
}

/// Each command sets `chosen` when it is the one on the command line.
void add_commands(CLI::App& app, Options& options, RawFlags& raw, const Command*& chosen) {
  const auto add = [&](CLI::App& parent, const Command& command) {
    CLI::App& subcommand =
        *parent.require_subcommand(1)->add_subcommand(command.name, command.purpose);
    subcommand.group(*command.purpose == '\0' ? "" : "Commands");
    subcommand.callback([&] { chosen = &command; });
    show_examples(subcommand, split(command.examples, "\n"));
    if (command.add_flags != nullptr) command.add_flags(subcommand, options, raw);
  };
  show_examples(app, split(kFirstSteps, "\n"));
  for (const Command& command : kCommands) add(app, command);

  CLI::App& log = *app.add_subcommand("log", "Read and combine tuning logs")->group("Commands");
  std::vector<std::string> examples;
  for (const Command& command : kLogCommands) {
    add(log, command);
    examples.emplace_back(command.examples);
  }
  show_examples(log, examples);
}

/// Null once --help or --version has been answered.
const Command* parse(Options& options, RawFlags& raw) {
  CLI::App app("nncc compiles a trained network into a static library.", "nncc");
  app.set_version_flag("--version", "nncc " NNCC_VERSION " (" NNCC_BUILT_WITH ")");
  set_help_format(app);
  const Command* chosen = nullptr;
  add_commands(app, options, raw, chosen);
  std::vector<std::string> arguments = in_cli11_spelling(options.arguments, app);
  std::ranges::reverse(arguments);
  try {
    app.parse(arguments);
  } catch (const CLI::Success& answer) {
    std::ostringstream text;
    app.exit(answer, text);
    fmt::print("{}", text.str());
    return nullptr;
  } catch (const CLI::ParseError& error) {
    throw explain(error, app);
  }
  return chosen;
}

}  // namespace

std::optional<Invocation> parse_command_line(std::vector<std::string> arguments) {
  Options options{.arguments = std::move(arguments),
                  .cache = {KernelCache::default_folder()},
                  .jobs = usable_cpus()};
  RawFlags raw;
  const Command* const command = parse(options, raw);
  if (command == nullptr) return std::nullopt;

  const bool tunes = command->run == tune_command;
  options.is_for_shipping = command->run == build_command || command->run == inspect_command;
  if (raw.devices.size() > 1 && !tunes)
    throw UsageError("only tune can share its work among several devices");
  convert_flags(raw, options);
  if (command->run == build_command) name_library(options);
  check_outputs_of(options);
  connect_devices(raw, options);
  warn_of_ignored_attributes(raw.target.attributes, options);
  if (!options.is_for_shipping) choose_target_to_run(options);
  if (!options.models.empty() && !tunes) options = with_model(options, options.models[0]);
  return Invocation{command->run, std::move(options)};
}

}  // namespace nncc
