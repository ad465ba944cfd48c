#include "frontends/onnx/subgraph.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "frontends/onnx/onnx-ml.pb.h"
#include "support/error.h"
#include "support/text.h"

namespace nncc::onnx_import {
namespace {

std::unordered_map<std::string, int> find_producers(const onnx::GraphProto& graph,
                                                    const std::set<std::string>& cuts) {
  std::unordered_map<std::string, int> producers;
  for (int node = 0; node < graph.node_size(); ++node) {
    for (const std::string& name : graph.node(node).output()) {
      if (name.empty() || cuts.contains(name)) continue;
      require(producers.emplace(name, node).second, "{} is the output of two nodes",
              in_quotes(name));
    }
  }
  return producers;
}

/// With the names that its own graphs read and do not define.
std::vector<std::string> names_read_by(const onnx::NodeProto& node) {
  std::vector<std::string> names(node.input().begin(), node.input().end());
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    const onnx::GraphProto& graph = attribute.g();
    std::set<std::string> read;
    for (const auto& output : graph.output()) read.insert(output.name());
    for (const onnx::NodeProto& inner : graph.node())
      std::ranges::move(names_read_by(inner), std::inserter(read, read.end()));
    for (const auto& input : graph.input()) read.erase(input.name());
    for (const auto& initializer : graph.initializer()) read.erase(initializer.name());
    for (const onnx::NodeProto& inner : graph.node()) {
      for (const std::string& name : inner.output()) read.erase(name);
    }
    names.insert(names.end(), read.begin(), read.end());
  }
  return names;
}

}  // namespace

Subgraph find_subgraph(const onnx::GraphProto& graph, const std::vector<std::string>& outputs,
                       const std::set<std::string>& cuts) {
  const auto producers = find_producers(graph, cuts);
  Subgraph subgraph;
  std::map<int, int> unmet_inputs;
  std::map<int, std::vector<int>> consumers;
  for (std::vector<std::string> pending = outputs; !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    const auto producer = producers.find(name);
    if (producer == producers.end()) {
      subgraph.leaves.insert(name);
    } else if (const int node = producer->second; unmet_inputs.emplace(node, 0).second) {
      for (const std::string& input : names_read_by(graph.node(node))) {
        if (!input.empty()) pending.push_back(input);
        if (!producers.contains(input)) continue;
        ++unmet_inputs[node];
        consumers[producers.at(input)].push_back(node);
      }
    }
  }

  std::set<int> ready;
  for (const auto& [node, unmet] : unmet_inputs) {
    if (unmet == 0) ready.insert(node);
  }
  while (!ready.empty()) {
    subgraph.nodes.push_back(ready.extract(ready.begin()).value());
    for (const int consumer : consumers[subgraph.nodes.back()]) {
      if (--unmet_inputs[consumer] == 0) ready.insert(consumer);
    }
  }
  for (const auto& [node, unmet] : unmet_inputs) {
    require(unmet == 0, "the graph has a cycle, which {} depends on",
            in_quotes(graph.node(node).output(0)));
  }
  return subgraph;
}

}  // namespace nncc::onnx_import
