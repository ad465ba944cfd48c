#include <algorithm>

#include "frontends/tensorflow/formats/checkpoint.h"
#include "frontends/tensorflow/formats/formats.h"
#include "frontends/tensorflow/formats/graph_def.h"
#include "support/text.h"

namespace nncc::tensorflow {
namespace {

using Names = std::vector<std::string>;

/// The one that is tagged for serving on a CPU, or else the first.
const proto::MetaGraph& choose_graph(const proto::SavedModel& model) {
  require(!model.meta_graphs().empty(), "this SavedModel holds no graph");
  const auto rank = [](const proto::MetaGraph& graph) {
    const auto& tags = graph.meta_info_def().tags();
    return std::ranges::count(tags, "serve") > 0 ? tags.size() : INT_MAX;
  };
  return *std::ranges::min_element(model.meta_graphs(), {}, rank);
}

/// Sorted by key. Sparse and composite tensors have no name, and are left out.
std::vector<Endpoint> decode_endpoints(
    const Network& network,
    const google::protobuf::RepeatedPtrField<proto::Signature::Entry>& entries) {
  std::vector<Endpoint> endpoints;
  for (const auto& entry : entries) {
    const auto& info = entry.value();
    const std::optional<Edge> edge = network.find(info.name());
    if (!edge) continue;
    endpoints.push_back(
        {*edge, decode_declaration(info.dtype(),
                                   info.has_tensor_shape() ? &info.tensor_shape() : nullptr)});
    endpoints.back().declared.name = entry.key();
  }
  std::ranges::sort(endpoints, {}, [](const Endpoint& endpoint) { return endpoint.declared.name; });
  return endpoints;
}

/// Of the strings that are the node's constant `input`. Trailing repeats may have been left out.
std::string string_at(const Network& network, const SourceNode& node, size_t input, int64_t index) {
  const auto* strings =
      input < node.inputs.size()
          ? network[network.origin_of(node.inputs[input].value())].attribute<Names>("strings")
          : nullptr;
  return strings != nullptr && !strings->empty()
             ? (*strings)[std::min(index, std::ssize(*strings) - 1)]
             : "";
}

/// Variables get their values as TensorFlow gives them: by what the graph's own restore nodes
/// assign.
void attach_variables(Network& network, const Path& prefix) {
  std::shared_ptr<const Checkpoint> checkpoint;
  for (const SourceNode& node : network.nodes) {
    if ((node.op != "Assign" && node.op != "AssignVariableOp") || node.inputs.size() != 2) continue;
    const Edge restored = network.origin_of(node.inputs[1].value());
    SourceNode& variable = network.nodes[network.origin_of(node.inputs[0].value()).node];
    if (network[restored].op != "RestoreV2" || !is_variable(variable)) continue;
    if (!checkpoint) checkpoint = std::make_shared<Checkpoint>(prefix);
    const std::string name = string_at(network, network[restored], 1, restored.output);
    if (!checkpoint->has(name)) continue;
    variable.value = [checkpoint, name,
                      part = string_at(network, network[restored], 2, restored.output)] {
      return checkpoint->read(name, part);
    };
  }
}

}  // namespace

Network read_saved_model(std::string content, const Path& folder) {
  const auto model = std::make_shared<proto::SavedModel>();
  parse_message(std::move(content), *model, "SavedModel");
  const proto::MetaGraph& graph = choose_graph(*model);
  Network network = flatten({model, &graph.graph_def()});
  network.format = "TensorFlow SavedModel";
  for (const auto& entry : graph.signature_def()) {
    // Such as "__saved_model_init_op".
    if (entry.key().starts_with("__")) continue;
    Interface& interface = network.signatures[entry.key()];
    interface = {decode_endpoints(network, entry.value().inputs()),
                 decode_endpoints(network, entry.value().outputs())};
    for (const auto& output : entry.value().outputs()) {
      if (!network.find(output.value().name())) interface.composite_outputs.push_back(output.key());
    }
  }
  attach_variables(network, folder / "variables" / "variables");
  return network;
}

}  // namespace nncc::tensorflow
