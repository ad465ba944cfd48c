#include "frontends/onnx/unsupported.h"

#include <algorithm>
#include <ranges>

#include "frontends/messages.h"
#include "frontends/onnx/onnx-ml.pb.h"
#include "frontends/onnx/operators.h"
#include "frontends/tensor_names.h"
#include "support/text.h"

namespace nncc::onnx_import {
namespace {

bool is_lacking(const onnx::NodeProto& node) {
  return find_operator(node.domain(), node.op_type()) == nullptr;
}

/// The tensors that can be computed without such nodes, and those that cannot.
struct FirstPart {
  std::set<std::string> computed;
  std::set<std::string> lost;
  /// Flags that end the graph there.
  std::set<std::string> ends;
};

FirstPart find_first_part(const onnx::GraphProto& graph, const Subgraph& subgraph) {
  FirstPart part;
  for (const int index : subgraph.nodes) {
    const onnx::NodeProto& node = graph.node(index);
    const bool is_lost =
        is_lacking(node) || std::ranges::any_of(node.input(), [&](const auto& name) {
          return !name.empty() && part.lost.contains(name);
        });
    if (node.op_type() != "Constant")
      (is_lost ? part.lost : part.computed).insert(node.output().begin(), node.output().end());
    for (const std::string& name : node.input()) {
      if (is_lost && part.computed.contains(name) && !name.empty())
        part.ends.insert("--output " + shell_word(name));
    }
  }
  return part;
}

/// They keep the larger part of the graph: that before such nodes, or that after them.
std::string cutting_flags(const onnx::GraphProto& graph, const Subgraph& subgraph,
                          const std::vector<std::string>& outputs) {
  const auto [computed, lost, ends] = find_first_part(graph, subgraph);
  std::set<std::string> starts;
  std::set<std::string> needed(outputs.begin(), outputs.end());
  size_t after = 0;
  bool can_start = true;
  for (const int index : std::views::reverse(subgraph.nodes)) {
    const onnx::NodeProto& node = graph.node(index);
    for (const std::string& name : node.output()) {
      if (!needed.contains(name) || name.empty()) continue;
      if (is_lacking(node)) {
        starts.insert("--input " + shell_word(name));
        can_start &= std::ranges::count(outputs, name) == 0;
      } else {
        needed.insert(node.input().begin(), node.input().end());
        after += node.op_type() != "Identity" && lost.contains(name) ? 1 : 0;
      }
    }
  }
  const bool starts_later = can_start && after > 0 && (ends.empty() || after >= computed.size());
  return fmt::format("{}", fmt::join(starts_later ? starts : ends, " "));
}

}  // namespace

std::string qualified_name(const onnx::NodeProto& node) {
  return printable(
      fmt::format("{}.{}", is_standard(node.domain()) ? "ai.onnx" : node.domain(), node.op_type()));
}

void check_operators(const onnx::GraphProto& graph, const Subgraph& subgraph,
                     const std::vector<std::string>& outputs) {
  std::map<std::string, int64_t> unsupported;
  for (const int index : subgraph.nodes) {
    const onnx::NodeProto& node = graph.node(index);
    if (!is_lacking(node)) continue;
    if (node.domain().ends_with(".nchwc") || node.domain().ends_with(".nhwc") ||
        node.op_type().starts_with("Nhwc")) {
      throw UserError(
          "this file was saved after ONNX Runtime laid it out for one CPU",
          "give nncc the file that it was made from, or save it at the level ORT_ENABLE_EXTENDED");
    }
    ++unsupported[qualified_name(node)];
  }
  if (unsupported.empty()) return;
  const std::string flags = outputs.empty() ? "" : cutting_flags(graph, subgraph, outputs);
  throw UserError(fmt::format("unsupported operators: {}{}", list_node_counts(unsupported),
                              flags.empty() ? "" : ". A part of the graph has none"),
                  flags);
}

}  // namespace nncc::onnx_import
