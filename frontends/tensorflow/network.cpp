#include "frontends/tensorflow/network.h"

#include "support/text.h"

namespace nncc::tensorflow {

std::optional<Edge> Network::find(const std::string& name) const {
  // With ":0" first: an inlined call's results are nodes of their own, whose names end so.
  for (const std::string& key : {name + ":0", name, without_port_zero(name)}) {
    if (const auto found = tensors.find(key); found != tensors.end()) return found->second;
  }
  const size_t colon = name.rfind(':');
  if (is_lite || colon == std::string::npos) return std::nullopt;
  const auto node = tensors.find(name.substr(0, colon));
  const int64_t output = parse_integer(name.substr(colon + 1)).value_or(-1);
  if (node == tensors.end() || output < 0) return std::nullopt;
  return Edge{node->second.node, output};
}

std::string Network::name_of(Edge edge) const {
  const SourceNode& node = nodes[edge.node];
  if (is_lite) return node.results[edge.output].name;
  return edge.output == 0 ? without_port_zero(node.name)
                          : fmt::format("{}:{}", node.name, edge.output);
}

Edge Network::origin_of(Edge edge) const {
  // The bound ends a cycle.
  for (size_t steps = 0; steps < nodes.size(); ++steps) {
    const SourceNode& node = nodes[edge.node];
    if ((node.op != "Identity" && !is_switch(node)) || node.inputs.empty()) break;
    edge = node.inputs[0].value_or(edge);
  }
  return edge;
}

bool is_placeholder(const SourceNode& node) {
  return node.op == "Placeholder" || node.op == "PlaceholderV2";
}

bool is_variable(const SourceNode& node) {
  return node.op == "Variable" || node.op == "VariableV2" || node.op == "VarHandleOp";
}

bool is_assignment(const SourceNode& node) {
  for (const char* start : {"Apply", "Assign", "CountUpTo", "ResourceApply", "ResourceCountUpTo",
                            "ResourceScatter", "ResourceSparseApply", "SparseApply"}) {
    if (node.op.starts_with(start)) return true;
  }
  return node.op.ends_with("StridedSliceAssign") ||
         (node.op.starts_with("Scatter") && node.op != "ScatterNd" &&
          node.op != "ScatterNdNonAliasingAdd");
}

bool is_recurrent(const SourceNode& node) {
  return node.op.ends_with("LSTM") || node.op.ends_with("RNN") || node.op == "SVDF";
}

bool is_switch(const SourceNode& node) { return node.op == "Switch" || node.op == "RefSwitch"; }
bool is_merge(const SourceNode& node) { return node.op == "Merge" || node.op == "RefMerge"; }

}  // namespace nncc::tensorflow
