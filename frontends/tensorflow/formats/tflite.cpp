#include <flatbuffers/flexbuffers.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "frontends/tensorflow/formats/formats.h"
#include "frontends/tensorflow/formats/tflite_tensors.h"
#include "support/budget.h"
#include "support/text.h"

namespace nncc::tensorflow {
namespace {

[[noreturn]] void refuse_as_damaged() {
  throw UserError("this TFLite file is cut off or damaged", "download or copy the file again");
}

template <typename T>
const T& element_of(const flatbuffers::Vector<flatbuffers::Offset<T>>* tables, int64_t index) {
  if (tables == nullptr || index < 0 || index >= tables->size()) refuse_as_damaged();
  return *tables->Get(index);
}

flatbuffers::Verifier verifier_of(const std::string& content) {
  constexpr flatbuffers::uoffset_t kDeepest = 64;
  constexpr flatbuffers::uoffset_t kMostTables = 10'000'000;
  return {reinterpret_cast<const uint8_t*>(content.data()),
          std::min<size_t>(content.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1), kDeepest, kMostTables};
}

/// Without their options, LiteRT takes zeros where TensorFlow has other defaults.
bool needs_options(const std::string& name) {
  static const std::set<std::string> kOperators = {
      "FAKE_QUANT", "LEAKY_RELU", "LOCAL_RESPONSE_NORMALIZATION", "ONE_HOT", "SOFTMAX"};
  return kOperators.contains(name);
}

/// A FlexBuffer map of numbers.
Attributes decode_map(std::string_view bytes) {
  // A copy is aligned, as the verifier demands.
  const std::vector<uint8_t> buffer(bytes.begin(), bytes.end());
  if (buffer.empty() || !flexbuffers::VerifyBuffer(buffer.data(), buffer.size()))
    refuse_as_damaged();
  const flexbuffers::Map map = flexbuffers::GetRoot(buffer).AsMap();
  Attributes attributes;
  for (size_t i = 0; i < map.size(); ++i)
    attributes[map.Keys()[i].AsKey()] = map.Values()[i].AsDouble();
  return attributes;
}

/// A FlexBuffer vector of two strings: the name of an operator, and its NodeDef.
SourceNode decode_flex_node(std::string_view bytes) {
  const std::vector<uint8_t> buffer(bytes.begin(), bytes.end());
  if (buffer.empty() || !flexbuffers::VerifyBuffer(buffer.data(), buffer.size()))
    refuse_as_damaged();
  return read_lone_node(flexbuffers::GetRoot(buffer).AsVector()[1].AsString().str());
}

/// MediaPipe stores the start of a C struct: the padding, where 1 is SAME, and two strides.
Attributes decode_transposed_conv_with_bias(std::string_view bytes) {
  int32_t fields[3] = {};
  if (bytes.size() < sizeof(fields)) refuse_as_damaged();
  std::memcpy(fields, bytes.data(), sizeof(fields));
  Attributes attributes = {{"padding", fields[0] == 1 ? "SAME" : "VALID"},
                           {"stride_w", fields[1]},
                           {"stride_h", fields[2]}};
  if (bytes.find_first_not_of('\0', sizeof(fields)) != std::string_view::npos)
    attributes["what follows the strides in its options"] = 1;
  return attributes;
}

std::string name_of_code(const lite::OperatorCode& code) {
  // Codes outgrew their first field, a byte.
  const auto builtin = std::max<int32_t>(code.old_builtin(), code.builtin());
  if (builtin == lite::Builtin_CUSTOM) return flatbuffers::GetString(code.custom_name());
  return builtin >= 0 && builtin <= lite::Builtin_MAX
             ? lite::EnumNameBuiltin(static_cast<lite::Builtin>(builtin))
             : fmt::format("builtin {}", builtin);
}

/// Reads one subgraph.
class Reader {
 public:
  /// The subgraphs that have been read as functions.
  using Functions = std::map<int64_t, Function>;

  Reader(std::shared_ptr<const std::string> content, int64_t subgraph, Functions& functions,
         int depth = 0)
      : content_(std::move(content)),
        model_(*lite::GetModel(content_->data())),
        graph_(element_of(model_.subgraphs(), subgraph)),
        functions_(functions),
        depth_(depth) {
    check_nesting(depth);
    Interface& interface = network_.signatures[""];
    for (const int64_t tensor : to_ints(graph_.inputs())) {
      add_node("Placeholder", {tensor});
      interface.inputs.push_back(endpoint_of(tensor));
    }
    // An operator's inputs are made before it, so they are known in this order.
    for (size_t i = 0; graph_.operators() != nullptr && i < graph_.operators()->size(); ++i)
      add_operator(*graph_.operators()->Get(i));
    for (const int64_t tensor : to_ints(graph_.outputs()))
      interface.outputs.push_back(endpoint_of(tensor));
  }

  Network finish() && {
    for (const auto& [tensor, before] : variable_tensors_)
      variables_[network_.name_of(before)] = {before, edges_.at(tensor)};
    for (const auto& [name, state] : variables_) {
      if (state.before != state.after) network_.states.push_back(state);
    }
    return std::move(network_);
  }

 private:
  const lite::Tensor& tensor_at(int64_t index) const { return element_of(graph_.tensors(), index); }

  Endpoint endpoint_of(int64_t tensor) {
    const Edge edge = edge_of(tensor);
    return {edge, network_[edge].results[edge.output]};
  }

  SourceNode& add_node(const std::string& op, const Ints& outputs) {
    SourceNode node{.op = op};
    for (const int64_t tensor : outputs) {
      const Edge edge{std::ssize(network_.nodes), std::ssize(node.results)};
      DeclaredTensor& declared = node.results.emplace_back(declare_lite_tensor(tensor_at(tensor)));
      Budget::spend_on_nodes(1, std::ssize(declared.name));
      // Names are optional, and need not differ.
      if (declared.name.empty() || network_.tensors.contains(declared.name))
        declared.name += fmt::format("#{}", tensor);
      network_.tensors[declared.name] = edges_[tensor] = edge;
    }
    if (!node.results.empty()) node.name = node.results[0].name;
    for (const int64_t tensor : outputs) {
      if (const std::string why = obstacle_of(tensor_at(tensor), op == "Const"); !why.empty())
        node.obstacle = why;
    }
    return network_.nodes.emplace_back(std::move(node));
  }

  std::string_view data_of(const lite::Tensor& tensor) const {
    const lite::Buffer& buffer = element_of(model_.buffers(), tensor.buffer());
    return bytes_of(buffer.data(), buffer.offset(), buffer.size());
  }

  /// They are within the FlatBuffer, or after it.
  std::string_view bytes_of(const flatbuffers::Vector<uint8_t>* within, uint64_t offset,
                            uint64_t size) const {
    if (within != nullptr && !within->empty())
      return {reinterpret_cast<const char*>(within->data()), within->size()};
    if (offset <= 1) return {};
    if (offset > content_->size() || size > content_->size() - offset) refuse_as_damaged();
    return std::string_view(*content_).substr(offset, size);
  }

  /// Reads the scales and zero points when they are asked for.
  std::function<Blocks()> blocks_of(const lite::Tensor& tensor) const {
    const std::optional<BlockLayout> layout = block_layout_of(tensor);
    if (!layout) return nullptr;
    const auto reader = [&](int64_t index) {
      return [content = content_, &part = tensor_at(index), data = data_of(tensor_at(index))] {
        return decode_lite_tensor(part, data);
      };
    };
    std::function<std::optional<Tensor>()> zeros = [] { return std::nullopt; };
    if (layout->zero_points >= 0) zeros = reader(layout->zero_points);
    return [block = layout->block, scales = reader(layout->scales), zeros] {
      return Blocks{block, scales(), zeros()};
    };
  }

  /// A tensor that no operator has made is a constant.
  Edge edge_of(int64_t index) {
    if (edges_.contains(index)) return edges_.at(index);
    const lite::Tensor& tensor = tensor_at(index);
    const std::string_view data = data_of(tensor);
    SourceNode& node = add_node("Const", {index});
    node.value = [content = content_, &tensor, data] {
      return tensor.is_variable() && data.empty() ? initial_state(tensor)
                                                  : decode_lite_tensor(tensor, data);
    };
    node.blocks = blocks_of(tensor);
    if (tensor.is_variable()) variable_tensors_[index] = edges_.at(index);
    return edges_.at(index);
  }

  Function function_at(int64_t subgraph) {
    if (functions_.contains(subgraph)) return functions_.at(subgraph);
    Reader reader(content_, subgraph, functions_, depth_ + 1);
    require(reader.variables_.empty() && reader.variable_tensors_.empty(),
            "it changes a variable within a loop or a branch, which is not supported");
    Function function{std::make_shared<const Network>(std::move(reader).finish())};
    const Interface& interface = function.network->signatures.at("");
    for (size_t i = 0; i < interface.inputs.size(); ++i)
      function.parameters[interface.inputs[i].edge] = i;
    for (const Endpoint& output : interface.outputs) function.results.push_back(output.edge);
    return functions_[subgraph] = function;
  }

  std::vector<Function> functions_of(const lite::Operator& op) {
    if (const auto* loop = op.options_as_WhileOptions())
      return {function_at(loop->unread_condition()), function_at(loop->unread_body())};
    if (const auto* branch = op.options_as_IfOptions())
      return {function_at(branch->unread_then()), function_at(branch->unread_else())};
    if (const auto* composite = op.second_options_as_CompositeOptions())
      return {function_at(composite->decomposition())};
    return {};
  }

  /// The subgraph of a CALL_ONCE assigns constants to variables.
  void initialize_variables(int64_t subgraph) {
    const Reader once(content_, subgraph, functions_, depth_ + 1);
    for (const auto& [name, state] : once.variables_) {
      SourceNode constant = once.network_[state.after];
      require(constant.value != nullptr, "the variable {} does not start as a constant",
              in_quotes(name));
      constant.name = constant.results[0].name = name;
      const Edge edge{std::ssize(network_.nodes)};
      network_.nodes.push_back(std::move(constant));
      variables_[name] = {edge, edge};
    }
  }

  /// True if that is all there is to the operator.
  bool track_variables(const std::string& name, const lite::Operator& op) {
    const Ints inputs = to_ints(op.inputs());
    const Ints outputs = to_ints(op.outputs());
    if (const auto* once = op.options_as_CallOnceOptions()) {
      initialize_variables(once->unread_subgraph());
    } else if (const auto* handle = op.options_as_VariableOptions();
               handle != nullptr && outputs.size() == 1) {
      handles_[outputs[0]] = flatbuffers::GetString(handle->unread_container()) +
                             flatbuffers::GetString(handle->unread_name());
    } else if (name == "ASSIGN_VARIABLE") {
      require(inputs.size() == 2 && handles_.contains(inputs[0]),
              "it changes a variable within a loop or a branch, which is not supported");
      const Edge value = edge_of(inputs[1]);
      variables_.try_emplace(handles_.at(inputs[0]), State{value}).first->second.after = value;
    } else {
      return false;
    }
    return true;
  }

  Edge input_edge(int64_t tensor) {
    if (!handles_.contains(tensor)) return edge_of(tensor);
    const std::string& name = handles_.at(tensor);
    require(variables_.contains(name),
            "the variable {} has no value where it is read; within a loop or a branch none has",
            in_quotes(name));
    return variables_.at(name).after;
  }

  void add_operator(const lite::Operator& op) {
    const std::string name = name_of_code(element_of(model_.codes(), op.code()));
    Budget::spend_on_nodes(1, std::ssize(name));
    if (track_variables(name, op)) return;
    std::vector<std::optional<Edge>> inputs;
    Ints outputs = to_ints(op.outputs());
    for (const int64_t tensor : to_ints(op.inputs())) {
      inputs.push_back(tensor == -1 ? std::nullopt : std::optional(input_edge(tensor)));
      // What it writes into its variables counts as more outputs.
      if (variable_tensors_.contains(tensor) && is_recurrent({.op = name}))
        outputs.push_back(tensor);
    }
    std::vector<Function> functions = functions_of(op);
    SourceNode& node = add_node(name, outputs);
    node.inputs = std::move(inputs);
    node.functions = std::move(functions);
    if (constexpr std::string_view kFlex = "Flex"; name.starts_with(kFlex)) {
      node.op = name.substr(kFlex.size());
      node.is_flex = true;
      node.attributes = decode_flex_node(bytes_of(op.custom_options(), op.custom_options_offset(),
                                                  op.custom_options_size()))
                            .attributes;
      return;
    }
    node.attributes = attributes_of(name, op);
    if (node.attributes.empty() && needs_options(name)) node.obstacle = "its options are missing";
  }

  Attributes attributes_of(const std::string& name, const lite::Operator& op) const {
    const std::string_view custom =
        bytes_of(op.custom_options(), op.custom_options_offset(), op.custom_options_size());
    if (op.custom_options_format() != 0) return {{"custom_options_format", 1}};
    if (name == "Convolution2DTransposeBias") return decode_transposed_conv_with_bias(custom);
    if (name == "TFLite_Detection_PostProcess") return decode_map(custom);
    flatbuffers::Verifier verifier = verifier_of(*content_);
    return decode_options(op, verifier);
  }

  std::shared_ptr<const std::string> content_;
  const lite::Model& model_;
  const lite::Subgraph& graph_;
  Functions& functions_;
  int depth_;
  Network network_{.format = "TFLite", .is_lite = true};
  std::map<int64_t, Edge> edges_;
  /// The tensors that recurrent layers change, with their values before a run.
  std::map<int64_t, Edge> variable_tensors_;
  /// The names of variables by the tensors that refer to them, and their values so far.
  std::map<int64_t, std::string> handles_;
  std::map<std::string, State> variables_;
};

/// Each has a subgraph of its own.
std::map<std::string, int64_t> subgraphs_by_signature(const lite::Model& model) {
  std::map<std::string, int64_t> subgraphs;
  for (size_t i = 0; model.signatures() != nullptr && i < model.signatures()->size(); ++i) {
    const lite::Signature& signature = *model.signatures()->Get(i);
    const std::string name = flatbuffers::GetString(signature.name());
    Budget::spend_on_nodes(1, std::ssize(name));
    subgraphs[name] = signature.subgraph();
  }
  return subgraphs;
}

}  // namespace

Network read_tflite(std::string content, const std::string& signature) {
  const auto owner = std::make_shared<const std::string>(std::move(content));
  flatbuffers::Verifier verifier = verifier_of(*owner);
  if (!lite::VerifyModelBuffer(verifier)) refuse_as_damaged();
  const lite::Model& model = *lite::GetModel(owner->data());
  constexpr uint32_t kVersion = 3;
  if (model.subgraphs() == nullptr) refuse_as_damaged();
  require(model.version() == kVersion, "it has version {} of TFLite's schema, and nncc knows {}",
          model.version(), kVersion);
  check_fields_are_known(model);

  const std::map<std::string, int64_t> subgraphs = subgraphs_by_signature(model);
  const auto chosen = subgraphs.size() == 1 && signature.empty()
                          ? subgraphs.begin()
                          : subgraphs.find(signature.empty() ? kDefaultSignature : signature);
  Reader::Functions functions;
  Network network =
      Reader(owner, chosen != subgraphs.end() ? chosen->second : 0, functions).finish();
  if (subgraphs.empty()) return network;
  // The others are there by name, for the importer's messages.
  const Interface interface = network.signatures.extract("").mapped();
  for (const auto& [name, subgraph] : subgraphs) network.signatures[name];
  if (chosen != subgraphs.end()) network.signatures[chosen->first] = interface;
  return network;
}

}  // namespace nncc::tensorflow
