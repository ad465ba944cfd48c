#include "driver/flags/declarations.h"

namespace nncc {
namespace {

template <typename T>
CLI::Option* add_repeatable(CLI::App& app, const std::string& flag, std::vector<T>& values,
                            const std::string& form, const std::string& help) {
  return app.add_option(flag, values, help)->type_name(form)->allow_extra_args(false);
}

CLI::Option* allow_only(const std::vector<std::string>& choices, CLI::Option* option) {
  return option->check(CLI::IsMember(choices).description(""))
      ->type_name(fmt::format("{}", fmt::join(choices, "|")));
}

void add_picture_flags(CLI::App& app, Options& options, RawFlags& raw) {
  app.option_defaults()->group("Pictures");
  add_repeatable(app, "--image", raw.images, "[NAME=]FORMAT",
                 fmt::format("Have an input take 8-bit pixels: {}",
                             fmt::join(names_of(op::PixelFormat()), ", ")));
  app.add_option("--frame", raw.frame, "The size of those frames, or ranges (default: the model's)")
      ->type_name("WxH");
  allow_only({"stretch", "crop", "letterbox"},
             app.add_option("--fit", raw.fit,
                            "How a frame or a photo gets the model's size (default: stretch)"));
  app.add_option("--fill", raw.fill, "The gray of a letterbox's bars (default: 114)")
      ->check(CLI::Range(0, 255).description(""))
      ->type_name("N");
  allow_only({"0", "90", "180", "270"},
             app.add_option("--rotate", raw.rotation, "First turn it clockwise by these degrees"));
  allow_only({"bt601", "bt601-full", "bt709", "bt709-full"},
             app.add_option("--yuv", raw.yuv_coding, "The colours of YUV frames (default: bt601)"));
  app.add_option("--mean", raw.mean, "Subtracted from pixels of 0 to 255 (default: 0)")
      ->type_name("R,G,B");
  app.add_option("--std", raw.deviation, "What they are then divided by (default: 1)")
      ->type_name("R,G,B");
  app.add_flag("--bgr", options.import.pictures.is_bgr, "The model takes blue, green, red");
}

void add_model_flags(CLI::App& app, Options& options, RawFlags& raw) {
  app.add_option("MODEL", options.models,
                 "An ONNX, TensorFlow, TFLite, PyTorch or Keras model, or FILE.py:MODULE")
      ->required()
      ->expected(1)
      ->allow_extra_args(false)
      ->type_name("");
  add_picture_flags(app, options, raw);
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
                 "The most iterations of a loop or size that the data decide, or LOW..HIGH");
  add_repeatable(app, "--state", raw.states, "OUTPUT=INPUT",
                 "Keep an output in the context, as this input of the next run");
  add_repeatable(app, "--input", options.import.inputs, "NAME",
                 "Cut the graph: start it at this tensor");
  add_repeatable(app, "--output", options.import.outputs, "NAME",
                 "Cut the graph: end it at this tensor");
  add_repeatable(app, "--bind", raw.bindings, "NAME=VALUE",
                 "Make an input a constant: a number, true, false or a .npy file");
  app.add_option("--signature", options.import.signature,
                 "Of a SavedModel or a TFLite file (default: serving_default)")
      ->type_name("NAME");
  app.add_flag("--trust", options.trusts_model,
               "Load a PyTorch or Keras model, which can run code from it");
  add_repeatable(app, "--example", options.examples, "FILE",
                 "Inputs that show the sizes, and a PyTorch module's types: in.npz, or NAME=x.npy");

  app.option_defaults()->group("Precision");
  app.add_option("--calibration", options.calibration,
                 "Sample inputs for --precision: a folder of pictures, or of .npy or .npz files")
      ->type_name("PATH");
  app.add_option("--max-error", raw.max_error,
                 "Keep layers wide until each output's RMS error on them is this share of its RMS")
      ->needs("--calibration")
      ->type_name("E");

  app.option_defaults()->group("Compiler");
  add_repeatable(app, "--dump", options.dumps, "ir[:PASS]|te|halide|llvm|asm",
                 "Print an intermediate form")
      ->delimiter(',');
  app.add_option("--cache-dir", options.cache.folder, "The kernel cache (default: ~/.cache/nncc)")
      ->type_name("DIR");
  app.add_option("--cache-size", raw.cache_size,
                 "Its limit, in K, M or G; 0 uses no cache (default: 256M)")
      ->type_name("SIZE");
  app.add_option("-j,--jobs", options.jobs,
                 "Kernels to compile at once (default: one for each CPU)")
      ->check(CLI::Range(1, 4096).description(""))
      ->type_name("N");
  app.add_flag("-v,--verbose", raw.verbose, "Say more");
  app.add_flag("-q,--quiet", raw.quiet, "Say only warnings and errors");
}

void add_feed_flag(CLI::App& app, Options& options) {
  add_repeatable(app, "--feed", options.feeds, "FILE",
                 "Input data: in.npz, NAME=x.npy or NAME=photo.jpg");
}

void add_report_flag(CLI::App& app, Options& options) {
  app.add_option("--report", options.report, "Write a page with the kernels, times and memory")
      ->type_name("FILE.html");
}

void add_json_flag(CLI::App& app, Options& options) {
  app.add_flag("--json", options.json, "Print JSON");
}

}  // namespace

void add_target_flags(CLI::App& app, Options& options, RawFlags& raw) {
  app.option_defaults()->group("Target");
  app.add_option("--target", raw.target_string, "llvm, or \"llvm -mcpu=CPU ...\"")
      ->type_name("llvm");
  app.add_option(
         "--mcpu", raw.target.cpu,
         "native, or one or more CPUs or boards (default: a portable one); see nncc targets")
      ->type_name("CPU[,CPU...]");
  app.add_option("--mtriple", raw.target.triple, "The platform (default: Linux); see nncc targets")
      ->type_name("TRIPLE");
  add_repeatable(app, "--mattr", raw.attributes, "+A,-B",
                 "Features to add to the CPU's, or to take away");
  allow_only({"speed", "size"},
             app.add_option("--optimize", raw.goal, "size keeps weights at their original size"));
  allow_only({"float32", "float16", "int8"},
             app.add_option("--precision", raw.precision,
                            "The narrowest type that layers may get (default: float32)"));
  allow_only(
      {"float32", "float16", "int8", "int4"},
      app.add_option("--weight-type", raw.weight_type,
                     "Smaller weights for layers that wait for memory; verify shows the error"));
  allow_only({"embedded", "external"},
             app.add_option("--weights", raw.weights,
                            "external keeps them in a file that the caller passes in"));
  add_repeatable(app, "--device", raw.devices, "DEVICE",
                 "Where code runs: local, qemu, ssh://[USER@]HOST[:PORT] or adb://[SERIAL]");
  app.add_option("--threads", options.threads,
                 "Threads to run with, tune for and pick records for (default: all fast cores)")
      ->check(CLI::Range(1, runtime::kMostThreads).description(""))
      ->type_name("N");
}

void add_build_flags(CLI::App& app, Options& options, RawFlags& raw) {
  app.add_flag("--to-load", options.is_loaded_here)->group("");
  app.add_option("-o", options.output_folder, "The folder to write to (default: nncc-out)")
      ->type_name("DIR");
  app.add_option("--name", options.name,
                 "Starts all file names and symbols (default: the model's stem)")
      ->type_name("NAME");
  allow_only({"static", "shared", "xcframework"},
             app.add_option("--emit", raw.packaging, "The kind of library (default: static)"));
  app.add_option("--depfile", options.depfile, "List the files that were read, for Make or Ninja")
      ->type_name("FILE");
  add_json_flag(app, options);
  add_model_flags(app, options, raw);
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
  add_model_flags(app, options, raw);
  app.get_option("MODEL")->expected(1, -1)->allow_extra_args();
}

void add_run_flags(CLI::App& app, Options& options, RawFlags& raw) {
  add_feed_flag(app, options);
  app.add_option("--save", options.save,
                 "Write the outputs to a .npz file, or the only one to a .npy, .png or .jpg")
      ->type_name("FILE");
  app.add_option("--seed", options.seed, "Of a model that draws random numbers (default: 0)")
      ->type_name("N");
  app.add_option("--min-score", options.least_score, "Of the boxes that are drawn (default: 0.25)")
      ->check(CLI::Range(0.0, 1.0).description(""))
      ->type_name("S");
  app.add_option("--labels", options.labels, "The names of the classes, one on each line")
      ->type_name("FILE");
  add_model_flags(app, options, raw);
}

void add_bench_flags(CLI::App& app, Options& options, RawFlags& raw) {
  add_feed_flag(app, options);
  app.add_flag("--profile", options.profile, "Show time, GFLOP/s and source nodes for each kernel");
  add_report_flag(app, options);
  add_model_flags(app, options, raw);
}

void add_inspect_flags(CLI::App& app, Options& options, RawFlags& raw) {
  add_json_flag(app, options);
  app.add_flag("--dot", options.dot, "Print the kernels as a graph for Graphviz")
      ->excludes("--json");
  add_report_flag(app, options);
  add_model_flags(app, options, raw);
}

void add_verify_flags(CLI::App& app, Options& options, RawFlags& raw) {
  add_feed_flag(app, options);
  app.add_option("--expect", options.expect,
                 "Compare with these outputs for --feed, instead of the evaluator's")
      ->needs("--feed")
      ->type_name("FILE");
  app.add_option("--rtol", raw.relative_tolerance, "Relative tolerance (default: 0.001)")
      ->type_name("R");
  app.add_option("--atol", raw.absolute_tolerance,
                 "Absolute tolerance (default: 0.0005 of a tensor's largest magnitude)")
      ->type_name("A");
  add_model_flags(app, options, raw);
}

void add_log_reading_flags(CLI::App& app, Options& options, RawFlags&) {
  app.add_option("LOG", options.tuning_logs, "Tuning logs (default: nncc-tuning.jsonl)")
      ->type_name("");
}

void add_log_writing_flags(CLI::App& app, Options& options, RawFlags& raw) {
  add_log_reading_flags(app, options, raw);
  app.add_option("-o", options.new_log, "The file to write (default: the standard output)")
      ->type_name("FILE");
}

}  // namespace nncc
