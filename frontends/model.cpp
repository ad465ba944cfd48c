#include "frontends/model.h"

#include "compiler/ir/text.h"
#include "compiler/support/text.h"
#include "frontends/file_format.h"
#include "frontends/onnx/onnx.h"

namespace nncc {
namespace {

std::string read_model(const Path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) return read_file(path);
  if (std::filesystem::exists(path / "saved_model.pb", ignored)) {
    throw UserError(
        in_quotes(path.string()) + " is a TensorFlow SavedModel, and nncc reads only ONNX",
        "convert it to ONNX with tf2onnx");
  }
  throw UserError(in_quotes(path.string()) + " is a folder", "give nncc the .onnx file");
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
  require(options.inputs.empty() && options.outputs.empty() && options.bindings.empty(),
          "--input, --output and --bind do not apply to graph text");
  Graph graph = parse_graph(text);
  require(!graph.outputs.empty(), "the graph has no outputs");
  resolve_input_types(summarize_graph(graph).inputs, options);
  return graph;
}

}  // namespace

ModelSummary summarize_model(const Path& path) {
  std::string content = read_model(path);
  return in_context(printable(path.string()), [&] {
    return detect_format(content) == FileFormat::Onnx ? summarize_onnx(std::move(content))
                                                      : summarize_graph(parse_graph(content));
  });
}

Graph import_model(const Path& path, const ImportOptions& options) {
  std::string content = read_model(path);
  return in_context(printable(path.string()), [&] {
    return detect_format(content) == FileFormat::Onnx
               ? import_onnx(std::move(content), path.parent_path(), options)
               : import_graph_text(content, options);
  });
}

}  // namespace nncc
