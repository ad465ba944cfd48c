#include "driver/command_line.h"

#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>

#include "codegen/kernels/cache.h"
#include "codegen/library/names.h"
#include "codegen/workers.h"
#include "compiler/support/text.h"
#include "driver/data/feeds.h"
#include "driver/exports.h"
#include "driver/flag_values.h"
#include "driver/target_flags.h"

namespace nncc {
namespace {

using Strings = std::vector<std::string>;

/// Flags as they were typed, where Options holds something else.
struct RawFlags {
  TargetFlags target;
  std::string target_string = "llvm";
  Strings attributes;
  Strings shapes;
  Strings dims;
  Strings limits;
  Strings states;
  Strings bindings;
  Strings images;
  std::string mean;
  std::string deviation;
  Strings devices;
  std::string weights = "embedded";
  std::string packaging = "static";
  std::string goal = "speed";
  std::string weight_type = "float32";
  std::string time;
  bool verbose = false;
  bool quiet = false;
};

template <typename T>
CLI::Option* add_repeatable(CLI::App& app, const std::string& flag, std::vector<T>& values,
                            const std::string& form, const std::string& help) {
  return app.add_option(flag, values, help)->type_name(form)->allow_extra_args(false);
}

void add_target_flags(CLI::App& app, Options& options, RawFlags& raw) {
  app.option_defaults()->group("Target");
  app.add_option("--target", raw.target_string, "llvm, or \"llvm -mcpu=CPU ...\"")
      ->type_name("llvm");
  app.add_option("--mcpu", raw.target.cpu,
                 "A CPU, several with commas between, or native; see nncc targets")
      ->type_name("CPU");
  app.add_option("--mtriple", raw.target.triple, "The platform (default: Linux); see nncc targets")
      ->type_name("TRIPLE");
  add_repeatable(app, "--mattr", raw.attributes, "+A,-B",
                 "Features to add to the CPU's, or to take away");
  app.add_option("--optimize", raw.goal, "size keeps weights at their original size")
      ->check(CLI::IsMember({"speed", "size"}))
      ->type_name("");
  app.add_option("--weight-type", raw.weight_type,
                 "Smaller weights for layers that wait for memory; verify shows the error")
      ->check(CLI::IsMember({"float32", "float16", "int8"}))
      ->type_name("");
  app.add_option("--weights", raw.weights,
                 "external keeps them in a file that the caller passes in")
      ->check(CLI::IsMember({"embedded", "external"}))
      ->type_name("");
  add_repeatable(app, "--device", raw.devices, "DEVICE",
                 "Where code runs: local, qemu, ssh://[USER@]HOST[:PORT] or adb://[SERIAL]");
  app.add_option("--threads", options.threads, "Threads to run with (default: all)")
      ->check(CLI::Range(1, runtime::kMostThreads).description(""))
      ->type_name("N");
}

void add_model_flags(CLI::App& app, Options& options, RawFlags& raw) {
  app.add_option("MODEL", options.models,
                 "An ONNX, TensorFlow, TFLite, PyTorch or Keras model, or FILE.py:MODULE")
      ->required()
      ->type_name("");
  add_target_flags(app, options, raw);

  app.option_defaults()->group("Tuning");
  add_repeatable(app, "--tuning-log", options.tuning_logs, "FILE",
                 "A log to use; tune appends to the first (default: nncc-tuning.jsonl)");
  app.add_flag("--no-tuning-log", options.ignores_logs, "Use default schedules only")
      ->excludes("--tuning-log");
  app.add_flag("--require-tuned", options.requires_tuning, "Fail if a heavy kernel has no record");

  app.option_defaults()->group("Model");
  add_repeatable(app, "--shape", raw.shapes, "[NAME=]1x3x224x224",
                 "An input's sizes; each may be a range, as for --dim");
  add_repeatable(app, "--dim", raw.dims, "NAME=N",
                 "A named dimension's size, or its range LOW..HIGH[:TYPICAL]");
  add_repeatable(app, "--limit", raw.limits, "NODE=N",
                 "The most iterations of a loop, or the largest size that the data decide");
  add_repeatable(app, "--state", raw.states, "OUTPUT=INPUT",
                 "Keep an output in the context, as this input of the next run");
  add_repeatable(app, "--input", options.import.inputs, "NAME", "Start the graph at this tensor");
  add_repeatable(app, "--output", options.import.outputs, "NAME", "End the graph at this tensor");
  add_repeatable(app, "--bind", raw.bindings, "NAME=VALUE",
                 "Make an input a constant: a number, true, false or a .npy file");
  add_repeatable(app, "--image", raw.images, "[NAME=]FORMAT",
                 "Have an input take 8-bit pixels: rgb, bgr, rgba, bgra or gray");
  app.add_option("--mean", raw.mean, "Subtracted from pixels of 0 to 255 (default: 0)")
      ->type_name("R,G,B");
  app.add_option("--std", raw.deviation, "What they are then divided by (default: 1)")
      ->type_name("R,G,B");
  app.add_option("--signature", options.import.signature,
                 "Of a SavedModel (default: serving_default)")
      ->type_name("NAME");
  app.add_flag("--trust", options.trusts_model,
               "Load a PyTorch or Keras model, which can run code from it");
  add_repeatable(app, "--example", options.examples, "FILE",
                 "Inputs that show the sizes, and a PyTorch module's types: in.npz, or NAME=x.npy");

  app.option_defaults()->group("Compiler");
  add_repeatable(app, "--dump", options.dumps, "", "Print an intermediate form")
      ->delimiter(',')
      ->check(CLI::IsMember({"ir", "te", "halide", "llvm", "asm"}));
  app.add_option("--cache-dir", options.cache_folder, "The kernel cache (default: ~/.cache/nncc)")
      ->type_name("DIR");
  app.add_option("-j,--jobs", options.jobs, "Kernels to compile at once")
      ->check(CLI::Range(1, 4096).description(""))
      ->type_name("N");
  app.add_flag("-v,--verbose", raw.verbose, "Say more");
  app.add_flag("-q,--quiet", raw.quiet, "Say only warnings and errors");
  app.option_defaults()->group("Options");
}

void add_feed_flag(CLI::App& app, Options& options) {
  add_repeatable(app, "--feed", options.feeds, "FILE",
                 "Input data: in.npz, NAME=x.npy or NAME=photo.jpg");
  app.add_flag("--bgr", options.takes_bgr, "The model takes a photo as blue, green, red")
      ->needs("--feed");
}

void add_report_flag(CLI::App& app, Options& options) {
  app.add_option("--report", options.report, "Write a page with the kernels, times and memory")
      ->type_name("FILE.html");
}

void add_json_flag(CLI::App& app, Options& options) {
  app.add_flag("--json", options.json, "Print JSON");
}

void add_build_flags(CLI::App& app, Options& options, RawFlags& raw) {
  app.add_option("--emit", raw.packaging, "The kind of library (default: static)")
      ->check(CLI::IsMember({"static", "shared", "xcframework"}))
      ->type_name("");
  app.add_option("--depfile", options.depfile, "List the files that were read, for Make or Ninja")
      ->type_name("FILE");
  app.add_option("-o", options.output_folder, "The folder to write to (default: nncc-out)")
      ->type_name("DIR");
  app.add_option("--name", options.name,
                 "Starts all file names and symbols (default: the model's stem)")
      ->type_name("NAME");
  add_json_flag(app, options);
}

void add_tune_flags(CLI::App& app, Options& options, RawFlags& raw) {
  add_feed_flag(app, options);
  app.add_option("--time", raw.time, "How long to search (default: 60s, unless --trials is given)")
      ->type_name("60s");
  app.add_option("--trials", options.tuning_trials, "How many schedules to try")
      ->check(CLI::Range(0, INT32_MAX).description(""))
      ->type_name("N");
  app.add_flag(
      "--estimate", options.estimates,
      "Run nothing, and rank by a model of the CPU (default if this machine cannot run the code)");
  app.add_option("--cluster", options.cluster, "Spread the work over a Dask cluster")
      ->excludes("--estimate")
      ->type_name("tcp://HOST:PORT");
  add_repeatable(app, "--share", options.share, "", "")->delimiter(',')->group("");
  add_report_flag(app, options);
  add_json_flag(app, options);
}

void add_run_flags(CLI::App& app, Options& options, RawFlags&) {
  add_feed_flag(app, options);
  app.add_option("--save", options.save,
                 "Write the outputs to a .npz file, or the only one to a .npy, .png or .jpg")
      ->type_name("FILE");
  app.add_option("--labels", options.labels, "The names of the classes, one on each line")
      ->type_name("FILE");
}

void add_bench_flags(CLI::App& app, Options& options, RawFlags&) {
  add_feed_flag(app, options);
  app.add_flag("--profile", options.profile, "Show time, GFLOP/s and source nodes for each kernel");
  add_report_flag(app, options);
}

void add_inspect_flags(CLI::App& app, Options& options, RawFlags&) {
  add_json_flag(app, options);
  app.add_flag("--dot", options.dot, "Print the kernels as a graph for Graphviz")
      ->excludes("--json");
  add_report_flag(app, options);
}

void add_verify_flags(CLI::App& app, Options& options, RawFlags&) {
  add_feed_flag(app, options);
  app.add_option("--expect", options.expect,
                 "Compare with these outputs instead of the evaluator's")
      ->needs("--feed")
      ->type_name("FILE");
  app.add_option("--rtol", options.tolerance.relative, "Relative tolerance (default: 0.001)")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--atol", options.tolerance.absolute,
                 "Absolute tolerance (default: 0.0005 of a tensor's largest magnitude)")
      ->check(CLI::NonNegativeNumber);
}

struct Command {
  const char* name;
  const char* purpose;
  const char* example;
  void (*add_flags)(CLI::App&, Options&, RawFlags&);
  ExitStatus (*run)(const Options&);
};

constexpr Command kCommands[] = {
    {"build", "Write a library, its C header and a JSON description",
     "-mcpu=cortex-a72 --name net -o out", add_build_flags, build_command},
    {"tune", "Search for faster schedules, and append them to the tuning log",
     "-mcpu=native --threads 4 --time 60s", add_tune_flags, tune_command},
    {"run", "Run the compiled model once", "--feed in.npz --save out.npz", add_run_flags,
     run_command},
    {"bench", "Measure latency", "-mcpu=native --threads 1 --profile", add_bench_flags,
     bench_command},
    {"inspect", "Show inputs, outputs, layers, cost, and what cannot be compiled", "--json",
     add_inspect_flags, inspect_command},
    {"verify", "Check the compiled kernels against the evaluator, or against given outputs",
     "--feed in.npz --expect out.npz", add_verify_flags, verify_command},
};

constexpr Command kTargetsCommand = {
    "targets", "List the platforms, and the CPUs of common devices", "", nullptr, targets_command};

/// For the workers of a cluster, and not listed.
constexpr Command kOfferCommand = {"offer", "", "", add_target_flags, offer_command};

constexpr Command kLogCommands[] = {
    {"show", "List the best schedule of each workload", "a.jsonl", nullptr, log_show_command},
    {"merge", "Join logs, without repeated or damaged lines", "a.jsonl b.jsonl -o all.jsonl",
     nullptr, log_merge_command},
    {"prune", "Join logs, and keep only what a build needs", "a.jsonl -o small.jsonl", nullptr,
     log_prune_command},
};

/// Each command sets `chosen` when it is the one on the command line.
void add_commands(CLI::App& app, Options& options, RawFlags& raw, const Command*& chosen) {
  const auto add = [&](CLI::App& parent, const Command& command,
                       std::string_view usage) -> CLI::App& {
    CLI::App& subcommand = *parent.add_subcommand(command.name, command.purpose);
    subcommand.footer(fmt::format("Example: nncc {} {}", usage, command.example));
    return *subcommand.callback([&] { chosen = &command; });
  };
  for (const Command& command : kCommands) {
    CLI::App& subcommand = add(app, command, fmt::format("{} model.onnx", command.name));
    command.add_flags(subcommand, options, raw);
    add_model_flags(subcommand, options, raw);
  }
  add(app, kTargetsCommand, "targets");
  kOfferCommand.add_flags(*add(app, kOfferCommand, "offer").group(""), options, raw);
  CLI::App& log = *app.add_subcommand("log", "Read and combine tuning logs")->require_subcommand(1);
  for (const Command& command : kLogCommands) {
    CLI::App& subcommand = add(log, command, fmt::format("log {}", command.name));
    subcommand.add_option("LOG", options.tuning_logs, "Tuning logs (default: nncc-tuning.jsonl)")
        ->type_name("");
    if (command.run == log_show_command) continue;
    subcommand
        .add_option("-o", options.new_log, "The file to write (default: the standard output)")
        ->type_name("FILE");
  }
}

/// LLVM's flags have one dash, which CLI11 does not allow for long names.
void double_the_dashes(Strings& arguments) {
  for (std::string& argument : arguments) {
    const std::string flag = argument.substr(0, argument.find('='));
    if (flag == "-mcpu" || flag == "-mtriple" || flag == "-mattr") argument.insert(0, "-");
    // CLI11 would take the next argument for the missing value.
    if (argument.starts_with("--") && argument.find('=') == argument.size() - 1)
      throw UsageError(printable(flag) + " has no value");
  }
}

std::string with_single_dashes(std::string text) {
  for (const char* flag : {"--mcpu", "--mtriple", "--mattr"}) {
    if (const size_t at = text.find(flag); at != std::string::npos) text[at] = ' ';
  }
  return text;
}

void check_distinct(std::string_view flag, const Strings& names) {
  for (const std::string& name : names) {
    if (std::ranges::count(names, name) > 1)
      throw UsageError(fmt::format("{} {} is given twice", flag, in_quotes(name)));
  }
}

void convert_image_flags(const RawFlags& raw, bool has_photo, ImportOptions& options) {
  if ((!raw.mean.empty() || !raw.deviation.empty()) && raw.images.empty() && !has_photo)
    throw UsageError("--mean and --std need --image, or a photo for --feed");
  for (const std::string& text : raw.images) parse_image(text, options);
  if (!raw.mean.empty()) options.mean = parse_channel_values("--mean", raw.mean);
  if (!raw.deviation.empty()) options.deviation = parse_channel_values("--std", raw.deviation);
  if (std::ranges::max(options.deviation) < 1) {
    spdlog::warn(
        "warning: --mean and --std are for pixels of 0 to 255. If these are for 0 to 1, "
        "as torchvision's are, multiply both by 255");
  }
}

void convert(RawFlags& raw, Options& options) {
  if (raw.verbose) spdlog::set_level(spdlog::level::debug);
  if (raw.quiet) spdlog::set_level(spdlog::level::warn);
  raw.target.attributes = fmt::format("{}", fmt::join(raw.attributes, ","));
  parse_target(raw.target_string, raw.target);
  if (raw.packaging != "static")
    options.packaging = raw.packaging == "shared" ? Packaging::Shared : Packaging::XcFramework;
  if (raw.weights == "external") options.weights = WeightsHome::External;
  options.target_flags = raw.target;
  choose_targets(raw.target, options);
  convert_image_flags(raw, feeds_photo(options.feeds), options.import);
  if (!raw.time.empty()) options.tuning_time = parse_duration(raw.time);
  options.weight_type = dtype_named(raw.weight_type).value_or(DType::Float32);
  options.goal = raw.goal == "size" ? Goal::Size : Goal::Speed;
  for (const std::string& text : raw.shapes) parse_shape(text, options.import);
  for (const std::string& text : raw.dims) parse_dim(text, options.import);
  for (const std::string& text : raw.limits) parse_limit(text, options.import);
  for (const std::string& text : raw.states) parse_state(text, options.import);
  std::set<Path> bound_files;
  for (const std::string& text : raw.bindings) {
    const ReadRecorder recorder(bound_files);
    parse_binding(text, options.import);
  }
  options.other_sources = {bound_files.begin(), bound_files.end()};
  Strings starts = options.import.inputs;
  for (const auto& [name, value] : options.import.bindings) starts.push_back(name);
  check_distinct("--input or --bind", starts);
}

void name_library(Options& options) {
  if (options.name.empty()) options.name = library_name_from(stem_of_model(options.models[0]));
  if (!is_valid_library_name(options.name)) {
    throw UsageError(
        fmt::format("--name {} cannot start a library's C symbols", in_quotes(options.name)),
        "--name " + library_name_from(options.name));
  }
}

/// Comes last, since a remote device takes a while to answer.
void connect_devices(RawFlags& raw, Options& options, bool takes_several) {
  if (!options.cluster.empty() && !raw.devices.empty())
    throw UsageError("--cluster takes no --device", "set NNCC_DEVICE for the worker that has it");
  if (raw.devices.empty()) raw.devices = {"local"};
  check_distinct("--device", raw.devices);
  if (raw.devices.size() > 1 && !takes_several)
    throw UsageError("only tune can share its work among several devices");
  std::vector<DeviceAddress> addresses;
  for (const std::string& text : raw.devices) addresses.push_back(DeviceAddress::parse(text));
  for (const DeviceAddress& address : addresses)
    options.devices.push_back(std::make_shared<Device>(address));

  const Device& first = options.device();
  if (!first.address().is_remote() || (!raw.target.cpu.empty() && raw.target.cpu != "native"))
    return;
  const TargetFlags own = first.own_target();
  raw.target.cpu = own.cpu;
  options.devices_flags = "-mcpu=" + own.cpu;
  if (raw.target.triple.empty() && !own.triple.empty()) {
    raw.target.triple = own.triple;
    options.devices_flags += " -mtriple=" + own.triple;
  }
  spdlog::info("note: {} has {}", first.name(), options.devices_flags);
  choose_targets(raw.target, options);
}

}  // namespace

std::optional<Invocation> parse_command_line(Strings arguments) {
  CLI::App app("nncc compiles a trained network into a static library.", "nncc");
  app.set_version_flag("--version", "nncc " NNCC_VERSION);
  app.require_subcommand(1);
  app.get_formatter()->column_width(30);
  Options options{.cache_folder = KernelCache::default_folder(), .jobs = usable_cpus()};
  RawFlags raw;
  const Command* chosen = nullptr;
  add_commands(app, options, raw, chosen);
  Strings names;
  for (const CLI::App* command : app.get_subcommands(nullptr)) names.push_back(command->get_name());

  const std::string first = arguments.empty() ? "" : arguments[0];
  const bool is_command = std::ranges::count(names, first) > 0;
  std::erase(names, kOfferCommand.name);
  if (!is_command && !first.starts_with('-')) {
    throw UsageError(
        fmt::format("{}; the commands are {}",
                    first.empty() ? "no command" : in_quotes(first) + " is not a command",
                    list_names(names)),
        "nncc --help");
  }
  options.arguments = arguments;
  double_the_dashes(arguments);
  std::ranges::reverse(arguments);
  try {
    app.parse(arguments);
  } catch (const CLI::Success& answer) {
    std::ostringstream text;
    app.exit(answer, text);
    fmt::print("{}", with_single_dashes(text.str()));
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError(printable(error.what()),
                     is_command ? "nncc " + first + " --help" : "nncc --help");
  }
  options.is_for_shipping = chosen->run == build_command || chosen->run == inspect_command;
  convert(raw, options);
  const bool tunes = chosen->run == tune_command;
  if (options.models.size() > 1 && !tunes) {
    throw UsageError(fmt::format("only tune takes several models, and {} would be a second",
                                 in_quotes(options.models[1].string())));
  }
  if (chosen->run == build_command) name_library(options);
  connect_devices(raw, options, tunes);
  if (!options.is_for_shipping) choose_target_to_run(options);
  if (!options.models.empty() && !tunes) options = with_model(options, options.models[0]);
  return Invocation{chosen->run, std::move(options)};
}

}  // namespace nncc
