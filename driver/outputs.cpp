#include "driver/outputs.h"

#include <unistd.h>

#include <cstring>

#include "driver/data/named_files.h"
#include "driver/data/numpy.h"
#include "driver/data/picture_files.h"
#include "support/text.h"

namespace nncc {
namespace {

bool is_report(const Path& path) {
  constexpr int64_t kHeadBytes = 1024;
  const std::string head = peek_at_file(path, kHeadBytes);
  return head.starts_with("<!DOCTYPE html>") &&
         head.find("<title>nncc report</title>") != std::string::npos;
}

/// One rule with absolute paths and no recipe, which no makefile is.
bool is_depfile(const Path& path) {
  constexpr int64_t kMostBytes = int64_t{16} << 20;
  const std::string rule = peek_at_file(path, kMostBytes);
  const std::vector<std::string> lines = split(rule.substr(0, rule.rfind('\n')), "\n");
  return rule.starts_with('/') && rule.ends_with('\n') &&
         (lines[0].ends_with(':') || lines[0].ends_with(": \\")) &&
         std::ranges::all_of(std::span(lines).subspan(1),
                             [](const std::string& line) { return line.starts_with("  /"); });
}

void check_folder_of(const Path& file) {
  std::error_code ignored;
  if (std::filesystem::exists(file, ignored)) return;
  const Path folder = file.has_parent_path() ? file.parent_path() : ".";
  if (access(folder.c_str(), W_OK) == 0) return;
  const int reason = errno;
  fail("cannot write {}: {}", in_quotes(file.string()), std::strerror(reason));
}

void note_named_inputs(const Options& options) {
  for (const std::vector<Path>& files : {options.models, options.logs_to_read()})
    std::ranges::for_each(files, note_as_read);
  for (const std::vector<std::string>& feeds : {options.feeds, options.examples}) {
    for (const std::string& feed : feeds) note_as_read(name_and_path(feed).second);
  }
  if (!options.labels.empty()) note_as_read(options.labels);
}

std::vector<OutputFile> outputs_of_build(const Options& options) {
  std::vector<Library> planned;
  for (const std::vector<Target>& cpus : options.platforms)
    planned.push_back({options.name, {{.scheduled = {.target = cpus[0]}}}, options.weights});
  return package_outputs(planned, options.packaging, options.output_folder);
}

}  // namespace

OutputFile report_file(const Path& path) {
  return {path, {"a report from nncc", is_report}, "--report with another name, such as a.html"};
}

OutputFile dependency_file(const Path& path) {
  return {path, {"a depfile from nncc", is_depfile}, "--depfile with another name"};
}

OutputFile saved_file(const Path& path) {
  return {path, names_picture(path) ? kind_of_picture(path) : kind_of_arrays(path),
          "--save with another name"};
}

OutputFile new_log_file(const Path& path) {
  return {path,
          {"empty, so its records would be lost", [](const Path&) { return false; }},
          "remove it, or choose another name"};
}

void check_outputs_of(const Options& options) {
  note_named_inputs(options);
  std::vector<OutputFile> outputs;
  if (!options.save.empty()) outputs.push_back(saved_file(options.save));
  if (!options.report.empty()) outputs.push_back(report_file(options.report));
  for (const OutputFile& output : outputs) check_folder_of(output.path);
  // `tune` makes this if it is missing. Reading it shows whether it is a log.
  if (std::error_code ignored;
      !options.tuning_logs.empty() && !std::filesystem::exists(options.tuning_logs[0], ignored))
    outputs.push_back(new_log_file(options.tuning_logs[0]));
  // Only `build` has a name.
  if (!options.name.empty()) outputs = outputs_of_build(options);
  if (!options.depfile.empty()) outputs.push_back(dependency_file(options.depfile));
  check_outputs(outputs);
}

}  // namespace nncc
