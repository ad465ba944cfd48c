#include "frontends/model.h"

#include "compiler/ir/text.h"
#include "compiler/passes/pipeline.h"
#include "frontends/file_format.h"
#include "frontends/onnx/onnx.h"
#include "frontends/states.h"
#include "frontends/tensorflow/formats/formats.h"
#include "frontends/tensorflow/import.h"
#include "support/budget.h"
#include "support/log.h"
#include "support/text.h"

namespace nncc {
namespace {

namespace fs = std::filesystem;

std::optional<Path> saved_model_in(const Path& folder) {
  std::error_code ignored;
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
    if (fs::exists(folder / name, ignored)) return folder / name;
  }
  return std::nullopt;
}

/// A model in it, or the command that makes one.
std::string hint_for_folder(const Path& folder) {
  std::error_code ignored;
  // TensorFlow Serving keeps each version in a folder of its own.
  Path newest;
  std::set<std::pair<size_t, Path>> files;
  for (const Path& place : {folder, folder / "onnx"}) {
    for (const fs::directory_entry& entry : fs::directory_iterator(place, ignored)) {
      const Path& path = entry.path();
      if (saved_model_in(path)) newest = std::max(newest, path);
      // Longer names are those of variants, such as quantized ones.
      if (path.extension() == ".onnx" || path.extension() == ".tflite")
        files.emplace(path.filename().string().size(), path);
    }
  }
  if (!newest.empty() || !files.empty())
    return shell_word((newest.empty() ? files.begin()->second : newest).string());
  if (!fs::exists(folder / "config.json", ignored)) return "give nncc the model's file";
  return fmt::format(
      "optimum-cli export onnx --model {} --task feature-extraction exported, or with the model's "
      "own task",
      shell_word(folder.string()));
}

Path file_of(const Path& path) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) return path;
  if (const std::optional<Path> file = saved_model_in(path)) return *file;
  throw UserError(in_quotes(path.string()) + " is a folder, and not a SavedModel's",
                  hint_for_folder(path));
}

tensorflow::Network read_network(FileFormat format, std::string content, const Path& folder,
                                 const ImportOptions& options) {
  if (format == FileFormat::TFLite)
    return tensorflow::read_tflite(std::move(content), options.signature);
  return format == FileFormat::SavedModel ? tensorflow::read_saved_model(std::move(content), folder)
                                          : tensorflow::read_graph_def(std::move(content));
}

ModelSummary summarize_graph(const Graph& graph) {
  ModelSummary summary{"nncc graph text"};
  for (const op::Input& input : graph.inputs())
    summary.inputs.push_back(declare(input.name, input.type));
  for (const Output& output : graph.outputs)
    summary.outputs.push_back(declare(output.name, graph[output.value].type));
  for (const Node& node : graph.nodes) {
    if (!node.inputs.empty()) ++summary.operators[std::string(name_of(node.op))];
  }
  return summary;
}

Graph import_graph_text(std::string_view text, const ImportOptions& options) {
  require(options.inputs.empty() && options.outputs.empty() && options.bindings.empty() &&
              options.limits.empty(),
          "--input, --output, --bind and --limit do not apply to graph text");
  Graph graph = parse_graph(text);
  require(!graph.outputs.empty(), "the graph has no outputs");
  resolve_input_types(summarize_graph(graph).inputs, options);
  return graph;
}

int64_t size_of_model(const std::string& content, const ImportOptions& options) {
  int64_t bytes = std::ssize(content);
  for (const auto& [name, value] : options.bindings) bytes += value.type().bytes();
  return bytes;
}

Graph import_content(std::string content, const Path& folder, const ImportOptions& options) {
  const FileFormat format = detect_format(content);
  require(
      options.signature.empty() || format == FileFormat::SavedModel || format == FileFormat::TFLite,
      "--signature is for a SavedModel or a TFLite file");
  if (format == FileFormat::Onnx) return import_onnx(std::move(content), folder, options);
  if (format == FileFormat::GraphText) return import_graph_text(content, options);
  return import_network(read_network(format, std::move(content), folder, options), options);
}

/// By the names that the graph has for them.
PixelInputs pixel_inputs_of(const Graph& graph, const ImportOptions& options) {
  std::vector<std::string> names;
  for (const op::Input& input : graph.inputs()) {
    if (!graph.is_state(input)) names.push_back(input.name);
  }
  PixelInputs pixels{{}, options.pictures};
  for (const auto& [lowest, highest, typical] : options.frame) {
    const char* const name = pixels.frame.empty() ? "frame_height" : "frame_width";
    pixels.frame.emplace_back(Formula::of({name, lowest, highest, typical}));
  }
  for (const auto& [name, format] : options.images) {
    const auto found = std::ranges::find(names, without_port_zero(name), without_port_zero);
    require(found != names.end() || (name.empty() && names.size() == 1),
            "--image needs the name of an input: {}", list_names(names));
    pixels.formats[name.empty() ? names[0] : *found] = format;
  }
  return pixels;
}

Graph import_file(std::string content, const Path& file, const ImportOptions& options) {
  const Budget budget(size_of_model(content, options));
  Graph graph = import_content(std::move(content), file.parent_path(), options);
  graph = connect_random_state(graph);
  connect_states(graph, options);
  const PassSettings settings{pixel_inputs_of(graph, options)};
  return finish_import(std::move(graph), settings, options.observe_pass);
}

/// While it lives, notes and warnings are not shown.
class Silence {
 public:
  Silence() { logging::set_level(logging::Level::Error); }
  Silence(const Silence&) = delete;
  Silence& operator=(const Silence&) = delete;
  ~Silence() { logging::set_level(level_); }

 private:
  logging::Level level_ = logging::level();
};

struct Attempt {
  std::optional<Graph> graph;
  std::optional<UserError> error;
  /// The node whose limit the error asks for.
  std::optional<std::string> unlimited;
};

Attempt try_import(std::string content, const Path& file, ImportOptions options) {
  std::set<std::string> missed;
  options.missed_limits = &missed;
  try {
    return {import_file(std::move(content), file, options)};
  } catch (const UsageError&) {
    throw;
  } catch (const UserError& error) {
    const auto asked = std::ranges::find_if(missed, [&](const std::string& node) {
      return error.hint().find("--limit " + shell_word(node + "=N")) != std::string::npos &&
             !options.limits.contains(node);
    });
    return {std::nullopt, error, asked != missed.end() ? std::optional(*asked) : std::nullopt};
  }
}

/// Goes on with guessed limits, to name all that are missing at once.
UserError ask_for_limits(const Path& file, const ImportOptions& given, const Attempt& first) {
  constexpr size_t kMostLimits = 32;
  const Silence silence;
  std::vector<std::string> flags;
  for (const int64_t guess : {1000, 100}) {
    ImportOptions options = given;
    options.observe_pass = nullptr;
    flags.clear();
    Attempt attempt = first;
    for (; attempt.unlimited && flags.size() < kMostLimits;
         attempt = try_import(read_file(file), file, options)) {
      options.limits[*attempt.unlimited] = {0, guess};
      flags.push_back("--limit " + shell_word(fmt::format("{}={}", *attempt.unlimited, guess)));
    }
    if (attempt.graph) break;
  }
  const UserError& error = first.error.value();
  const std::string binding = error.hint().starts_with("--bind")
                                  ? error.hint().substr(0, error.hint().rfind(", or --limit"))
                                  : "";
  return UserError(
      fmt::format("{}. {}, and a run beyond a limit returns an error status{}", error.what(),
                  flags.size() == 1 ? "It needs a limit"
                                    : fmt::format("{} nodes need limits", flags.size()),
                  binding.empty() ? "" : ". Or make that value a constant: " + binding),
      fmt::format("{}", fmt::join(flags, " ")));
}

}  // namespace

std::string title_of(const Path& path, const ImportOptions& options) {
  return printable(options.title.empty() ? path.string() : options.title);
}

ModelSummary summarize_model(const Path& path, const ImportOptions& options) {
  const Path file = file_of(path);
  std::string content = read_file(file);
  const Budget budget(size_of_model(content, options));
  return in_context(title_of(path, options), [&] {
    const FileFormat format = detect_format(content);
    if (format == FileFormat::Onnx) return summarize_onnx(std::move(content));
    if (format == FileFormat::GraphText) return summarize_graph(parse_graph(content));
    return summarize_network(read_network(format, std::move(content), file.parent_path(), options),
                             options);
  });
}

Graph import_model(const Path& path, const ImportOptions& options) {
  const Path file = file_of(path);
  std::string content = read_file(file);
  return in_context(title_of(path, options), [&] {
    Attempt attempt = try_import(std::move(content), file, options);
    if (attempt.graph) return *std::move(attempt.graph);
    throw attempt.unlimited ? ask_for_limits(file, options, attempt) : attempt.error.value();
  });
}

}  // namespace nncc
