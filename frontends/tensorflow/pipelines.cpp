#include "frontends/tensorflow/pipelines.h"

#include <algorithm>
#include <bit>
#include <regex>
#include <set>

namespace nncc::tensorflow {
namespace {

using Names = std::vector<std::string>;
using Sizes = std::vector<DeclaredSize>;

DeclaredSize known_if_positive(int64_t size) {
  return size > 0 ? DeclaredSize{size} : DeclaredSize{};
}

int64_t integer_of(const SourceNode& node, std::string_view name, int64_t absent) {
  const auto* value = node.attribute<int64_t>(name);
  return value != nullptr ? *value : absent;
}

const SourceNode* producer_of(const Network& network, const SourceNode& node, size_t input) {
  return input < node.inputs.size() ? &network[network.origin_of(node.inputs[input].value())]
                                    : nullptr;
}

DeclaredTensor floats(Sizes shape) { return {"", DType::Float32, "float32", std::move(shape)}; }

/// [samples, channels] from DecodeWav, and [channels, frames, values] from the two after it.
DeclaredTensor describe_audio(const Network& network, const SourceNode& node) {
  if (node.op == "DecodeWav") {
    return floats({known_if_positive(integer_of(node, "desired_samples", -1)),
                   known_if_positive(integer_of(node, "desired_channels", -1))});
  }
  const bool is_mfcc = node.op == "Mfcc";
  const SourceNode* before = producer_of(network, node, 0);
  Sizes given(3);
  if (before != nullptr && before->op == (is_mfcc ? "AudioSpectrogram" : "DecodeWav"))
    given = describe_audio(network, *before).shape.value();
  if (is_mfcc)
    return floats(
        {given[0], given[1], known_if_positive(integer_of(node, "dct_coefficient_count", 13))});
  const int64_t window = std::clamp<int64_t>(integer_of(node, "window_size", 1), 1, kMaxElements);
  const int64_t stride = std::max<int64_t>(integer_of(node, "stride", 1), 1);
  const int64_t samples = given[0].value.value_or(0).value();
  return floats({given[1],
                 known_if_positive(samples < window ? 0 : (samples - window) / stride + 1),
                 {static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(window))) / 2 + 1}});
}

DeclaredTensor result_of(const SourceNode& node, int64_t output) {
  return output >= 0 && output < std::ssize(node.results) ? node.results[output] : DeclaredTensor{};
}

/// The queue has the shapes, and taking several elements adds a batch.
DeclaredTensor describe_dequeued(const Network& network, const SourceNode& node, int64_t output) {
  const SourceNode* queue = producer_of(network, node, 0);
  DeclaredTensor declared = result_of(node, output);
  if (queue != nullptr) declared.shape = result_of(*queue, output).shape;
  const SourceNode* count = producer_of(network, node, 1);
  if (declared.shape && count != nullptr) {
    const Ints batch = count->value && node.op.find("UpTo") == std::string::npos
                           ? count->value().integers()
                           : Ints();
    declared.shape->insert(declared.shape->begin(),
                           known_if_positive(batch.size() == 1 ? batch[0] : 0));
  }
  return declared;
}

/// The dense features come after three outputs for each sparse one.
DeclaredTensor describe_parsed(const SourceNode& node, int64_t output) {
  const auto* sparse = node.attribute<Names>("sparse_types");
  DeclaredTensor declared =
      result_of(node, output - (sparse != nullptr ? 3 * std::ssize(*sparse) : 0));
  if (declared.shape && node.op != "ParseSingleExample")
    declared.shape->insert(declared.shape->begin(), DeclaredSize{});
  return declared;
}

bool is_loss(const SourceNode& node) {
  return node.op.find("CrossEntropyWithLogits") != std::string::npos;
}

/// Nothing that is computed from such a node is inference either.
bool is_housekeeping(const SourceNode& node) {
  static const std::regex operators(
      "NoOp|Assert|PrintV2|(Resource)?(Sparse)?Apply.*|Assign.*|Save.*|Restore.*|"
      "MergeV2Checkpoints|"
      ".*Summary.*|Queue(Enqueue|Close|Size|IsClosed).*|IsVariableInitialized|VarIsInitializedOp|"
      "MakeIterator|IteratorToStringHandle|InitializeTable.*|LookupTableImport.*|Stage|"
      ".*Grad(V[0-9])?|.*BackpropFilter.*|BroadcastGradientArgs");
  const auto is_within = [&](const std::string& scope) {
    return node.name.starts_with(scope) || node.name.find('/' + scope) != std::string::npos;
  };
  constexpr size_t kLongestOperator = 64;
  return is_loss(node) || is_within("gradients/") || node.name.starts_with("save/") ||
         (node.op.size() < kLongestOperator && std::regex_match(node.op, operators));
}

/// The nodes that `starts`, and all that take their outputs, directly or not.
std::vector<bool> spread(const Network& network, const std::vector<Ints>& consumers,
                         const std::function<bool(const SourceNode&)>& starts) {
  std::vector<bool> reached(network.nodes.size());
  Ints pending = iota(0, std::ssize(network.nodes));
  std::erase_if(pending, [&](int64_t node) { return !starts(network.nodes[node]); });
  while (!pending.empty()) {
    const int64_t node = pending.back();
    pending.pop_back();
    if (reached[node]) continue;
    reached[node] = true;
    pending.insert(pending.end(), consumers[node].begin(), consumers[node].end());
  }
  return reached;
}

bool is_source(const SourceNode& node) {
  return is_placeholder(node) || node.op == "PlaceholderWithDefault" || is_pipeline_end(node);
}

bool can_be_output(const Network& network, const SourceNode& node) {
  const auto* type = node.attribute<std::string>("T");
  // A conditional leaves an unused Identity on each side of its Switch.
  const bool is_pivot =
      node.op == "Identity" && !node.inputs.empty() && is_switch(network[node.inputs[0].value()]);
  return !node.is_in_function && !is_source(node) && !is_switch(node) && !is_pivot &&
         (type == nullptr || *type != "string");
}

int64_t output_count(const SourceNode& node) {
  constexpr int64_t kMostOutputs = 1024;
  if (node.op.starts_with("TopK")) return 2;
  return std::clamp<int64_t>(integer_of(node, node.op == "Unpack" ? "num" : "num_split", 1), 1,
                             kMostOutputs);
}

}  // namespace

bool is_pipeline_end(const SourceNode& node) {
  for (const char* start :
       {"QueueDequeue", "IteratorGetNext", "Decode", "ParseExample", "ParseSingleExample"}) {
    if (node.op.starts_with(start)) return true;
  }
  return node.op == "AudioSpectrogram" || node.op == "Mfcc" || node.op == "Unstage";
}

DeclaredTensor describe_pipeline_output(const Network& network, Edge edge) {
  const SourceNode& node = network[edge];
  if (node.op.starts_with("QueueDequeue")) return describe_dequeued(network, node, edge.output);
  if (node.op.starts_with("Parse")) return describe_parsed(node, edge.output);
  if (node.op == "DecodeWav" && edge.output == 1) return {"", DType::Int32, "int32", Sizes()};
  if (node.op == "DecodeWav" || node.op == "AudioSpectrogram" || node.op == "Mfcc")
    return describe_audio(network, node);
  DeclaredTensor declared = result_of(node, edge.output);
  if (node.op.starts_with("Decode") && (node.attributes.contains("channels") || !declared.dtype)) {
    if (!declared.dtype) declared = {"", DType::UInt8, "uint8"};
    declared.shape = {{}, {}, known_if_positive(integer_of(node, "channels", 0))};
  }
  return declared;
}

std::vector<Edge> find_inference_outputs(const Network& network, const std::vector<Edge>& cuts) {
  std::vector<Ints> consumers(network.nodes.size());
  std::vector<bool> is_awaited(network.nodes.size());
  for (int64_t i = 0; i < std::ssize(network.nodes); ++i) {
    const SourceNode& node = network.nodes[i];
    for (const std::optional<Edge>& input : node.inputs) consumers[input.value().node].push_back(i);
    for (const int64_t before : node.after) is_awaited[before] = true;
  }
  const std::vector<bool> is_excluded = spread(network, consumers, is_housekeeping);
  const std::vector<bool> has_input = spread(network, consumers, [&](const SourceNode& node) {
    return is_source(node) ||
           std::ranges::any_of(cuts, [&](Edge cut) { return &network[cut] == &node; });
  });
  const auto only_summarizes = [&](int64_t node) {
    return network.nodes[node].op.ends_with("Summary");
  };
  std::vector<Edge> results;
  std::vector<Edge> logits;
  for (int64_t i = 0; i < std::ssize(network.nodes); ++i) {
    const SourceNode& node = network.nodes[i];
    if (is_loss(node) && !node.inputs.empty()) logits.push_back(node.inputs[0].value());
    if (!has_input[i] || is_excluded[i] || is_awaited[i] || !can_be_output(network, node)) continue;
    // Of the results that a summary shows, only one that looks like the model's is taken.
    const bool is_final =
        consumers[i].empty() ||
        (node.op == "Softmax" && std::ranges::all_of(consumers[i], only_summarizes));
    for (int64_t output = 0; is_final && output < output_count(node); ++output)
      results.push_back({i, output});
  }
  return results.empty() ? logits : results;
}

}  // namespace nncc::tensorflow
