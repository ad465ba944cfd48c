#include "compiler/ir/graph.h"

#include <algorithm>

namespace nncc {

std::vector<op::Input> Graph::inputs() const {
  std::vector<op::Input> result;
  for (const Node& node : nodes) {
    if (const auto* input = node.as<op::Input>()) result.push_back(*input);
  }
  return result;
}

std::vector<TensorType> Graph::types_of(const Values& values) const {
  std::vector<TensorType> types;
  for (const Value value : values) types.push_back((*this)[value].type);
  return types;
}

const Tensor* Graph::constant(Value value) const {
  const auto* constant = (*this)[value].as<op::Constant>();
  return constant != nullptr ? &constant->value : nullptr;
}

int64_t Graph::constant_bytes() const {
  int64_t bytes = 0;
  for (const Node& node : nodes)
    bytes += node.as<op::Constant>() != nullptr ? node.type.bytes() : 0;
  return bytes;
}

bool Graph::is_state(const op::Input& input) const {
  return std::ranges::count(outputs, input.name, &Output::feeds) > 0;
}

Values Graph::roots() const {
  Values result;
  for (const Output& output : outputs) result.push_back(output.value);
  for (const Check& check : checks) result.push_back(check.condition);
  return result;
}

Uses::Uses(const Graph& graph) : consumers_(graph.size()), is_root_(graph.size()) {
  for (int64_t id = 0; id < graph.size(); ++id) {
    for (const Value input : graph.nodes[id].inputs) {
      Values& readers = consumers_[input.id];
      if (readers.empty() || readers.back().id != id) readers.push_back({id});
    }
  }
  for (const Value root : graph.roots()) is_root_[root.id] = true;
}

std::optional<Value> Uses::only_consumer(Value value) const {
  if (is_root(value) || consumers(value).size() != 1) return std::nullopt;
  return consumers(value)[0];
}

void merge_sources(std::vector<std::string>& sources, const std::vector<std::string>& more) {
  // Thousands of nodes can fold into one.
  constexpr size_t kMostSources = 256;
  for (const std::string& name : more) {
    if (sources.size() >= kMostSources) return;
    if (std::ranges::find(sources, name) == sources.end()) sources.push_back(name);
  }
}

void verify(const Graph& graph) {
  for (int64_t id = 0; id < graph.size(); ++id) {
    const Node& node = graph.nodes[id];
    try {
      for (const Value input : node.inputs) {
        require(input.id >= 0 && input.id < id, "it reads %{}, which is not defined yet", input.id);
      }
      const TensorType inferred = infer_type(node.op, graph.types_of(node.inputs));
      if (inferred != node.type) {
        fail("its type is {}, and should be {}", to_string(node.type), to_string(inferred));
      }
    } catch (const UserError& error) {
      bug(fmt::format("node %{} ({}) is invalid: {}", id, name_of(node.op), error.what()));
    }
  }
  for (const Value root : graph.roots()) {
    ensure(root.id >= 0 && root.id < graph.size(), "an output or a check has no node");
  }
  for (const Check& check : graph.checks) {
    ensure(graph[check.condition].type == TensorType{DType::Bool, {}}, "a check is no rank-0 bool");
  }
}

}  // namespace nncc
