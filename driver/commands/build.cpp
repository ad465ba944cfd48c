#include "devices/device.h"
#include "driver/commands/commands.h"
#include "driver/compilation.h"
#include "driver/outputs.h"
#include "driver/table.h"
#include "frontends/model.h"
#include "packaging/manifest.h"
#include "packaging/package.h"
#include "support/text.h"

namespace nncc {
namespace {

/// In the syntax of Make, as Ninja and CMake read it too.
std::string rule_word(const Path& path) {
  std::string word;
  for (const char c : std::filesystem::absolute(path).string()) {
    if (c == ' ' || c == '#') word += '\\';
    if (c == '$') word += '$';
    word += c;
  }
  return word;
}

void write_depfile(const Options& options, const Path& library, std::set<Path> sources) {
  for (const std::vector<Path>& more : {options.logs_to_read(), options.other_sources})
    sources.insert(more.begin(), more.end());
  std::string rule = rule_word(library) + ':';
  for (const Path& source : sources) rule += " \\\n  " + rule_word(source);
  write_output(dependency_file(options.depfile), rule + '\n');
}

/// Empty where a project would not call a compiler by hand.
std::string link_command(const Target& target, const Path& folder, const PackageFiles& files) {
  const std::string include = shell_word(folder.string());
  const std::string library = shell_word((folder / files.linked()).string());
  const bool is_here = target.system == System::Glibc && target.architecture == host_architecture();
  const std::string_view compiler = is_here ? "cc" : target.facts().compiler;
  if (compiler.empty()) return {};
  return fmt::format("{} app.c {} {} {}{}", compiler, target.system == System::Msvc ? "/I" : "-I",
                     include, library, target.system_facts().link_flags);
}

void print_summary(std::span<const Library> libraries, const PackageFiles& files,
                   const Path& folder) {
  Rows rows;
  for (const Library& library : libraries) {
    std::vector<std::string> cpus;
    for (const CompiledProgram& variant : library.variants)
      cpus.push_back(variant.scheduled.target.title());
    rows.push_back(
        {"target", fmt::format("{}, {}", fmt::join(cpus, ", "), library.target().triple)});
  }
  const auto add_file = [&](const char* what, const Path& file) {
    const Path path = folder / file;
    const std::string size =
        std::filesystem::is_directory(path) ? "" : " (" + format_bytes(size_of_file(path)) + ")";
    rows.push_back({what, printable(path.string()) + size});
  };
  add_file("library", files.library);
  for (const Path& weights : files.weights) add_file("weights", weights);
  add_file("header", files.header);
  add_file("manifest", files.manifest);
  const Library& first = libraries[0];
  const int64_t one_thread = first.workspace_bytes(1);
  rows.push_back(
      {"workspace", fmt::format("{}, and {} for each further thread", format_bytes(one_thread),
                                format_bytes(first.workspace_bytes(2) - one_thread))});
  const std::string link = link_command(first.target(), folder, files);
  if (!link.empty() && files.library.extension() != ".xcframework") rows.push_back({"link", link});
  print_table(rows, "<<");
}

void print_paths(const PackageFiles& files, const Path& folder) {
  Json paths = {{"format", 1},
                {"library", folder / files.library},
                {"header", folder / files.header},
                {"manifest", folder / files.manifest},
                {"weights", Json::array()}};
  for (const Path& weights : files.weights) paths["weights"].push_back(folder / weights);
  fmt::print("{}", to_json_text(paths));
}

void check_can_be_loaded(const Target& least) {
  const std::string hint = "nncc.build, if it is for another machine";
  if (least.format() != ObjectFormat::Elf)
    throw UserError(fmt::format("code for {} cannot be loaded here", least.triple), hint);
  try {
    Device().check_can_start(least);
  } catch (const UserError& error) {
    throw UserError(error.what(), hint);
  }
}

}  // namespace

ExitStatus build_command(const Options& options) {
  if (options.is_loaded_here) check_can_be_loaded(options.platforms[0].back());
  std::set<Path> sources;
  Graph graph = [&] {
    const ReadRecorder recorder(sources);
    return import_model(options.model, options.import);
  }();
  check_outputs_of(options);
  const std::vector<Library> libraries =
      compile_libraries(std::move(graph), options.name, options.compile_settings());
  if (options.export_folder) sources.clear();
  const PackageFiles files = write_package(
      libraries, options.packaging, options.output_folder, [&](const PackageFiles& whole) {
        if (!options.depfile.empty())
          write_depfile(options, options.output_folder / whole.library, sources);
      });
  if (options.json) {
    print_paths(files, options.output_folder);
  } else {
    print_summary(libraries, files, options.output_folder);
  }
  return ExitStatus::Done;
}

}  // namespace nncc
