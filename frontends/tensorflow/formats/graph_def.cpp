#include "frontends/tensorflow/formats/graph_def.h"

#include <algorithm>

#include "frontends/tensorflow/formats/formats.h"
#include "frontends/tensorflow/formats/frames.h"
#include "support/budget.h"
#include "support/maps.h"
#include "support/text.h"

namespace nncc::tensorflow {
namespace {

using Names = std::vector<std::string>;
using AttributeValue = proto::AttributeValue;
using Functions = std::map<std::string, const proto::Function*>;

/// Up to this version, a placeholder's empty shape meant an unknown one.
constexpr int kLastProducerWithoutScalarPlaceholders = 21;

const AttributeValue* find_attribute(const proto::Node& node,
                                     std::initializer_list<std::string_view> names) {
  for (const auto& attribute : node.attr()) {
    if (std::ranges::count(names, attribute.key()) > 0) return &attribute.value();
  }
  return nullptr;
}

Attribute decode_list(const AttributeValue::List& list) {
  Names names(list.s().begin(), list.s().end());
  for (const int type : list.type()) names.push_back(type_name_of(type));
  if (!names.empty()) return names;
  if (!list.f().empty()) return std::vector<double>(list.f().begin(), list.f().end());
  return Ints(list.i().begin(), list.i().end());
}

/// A shape is its sizes, or a word if even its rank is unknown. Of a tensor or a function, only
/// that it is there.
Attribute decode_attribute(const AttributeValue& value) {
  if (value.has_list()) return decode_list(value.list());
  if (value.has_s()) return value.s();
  if (value.has_type()) return type_name_of(value.type());
  if (value.has_shape())
    return value.shape().unknown_rank() ? Attribute("unknown") : decode_sizes(value.shape());
  if (value.has_f()) return double{value.f()};
  // No importer takes these for what it expects.
  if (value.has_placeholder()) return Names{'$' + value.placeholder()};
  if (!value.unknown_fields().empty()) return Names{"unknown"};
  return value.b() ? 1 : value.i();
}

/// Within a function an output goes by a name and a number within that. This is where the name
/// starts, for the operators that nncc imports and that have several.
int64_t first_output_named(const std::string& op, const std::string& name) {
  static const std::map<std::string_view, std::string_view> kOutputs = {
      {"BlockLSTM", "i cs f o ci co h"},
      {"CombinedNonMaxSuppression", "nmsed_boxes nmsed_scores nmsed_classes valid_detections"},
      {"DecodeWav", "audio sample_rate"},
      {"FusedBatchNorm",
       "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3"},
      {"GRUBlockCell", "r u c h"},
      {"LSTMBlockCell", "i cs f o ci co h"},
      {"MaxPoolWithArgmax", "output argmax"},
      {"Merge", "output value_index"},
      {"NonMaxSuppressionV4", "selected_indices valid_outputs"},
      {"NonMaxSuppressionV5", "selected_indices selected_scores valid_outputs"},
      {"SoftmaxCrossEntropyWithLogits", "loss backprop"},
      {"SparseSoftmaxCrossEntropyWithLogits", "loss backprop"},
      {"Switch", "output_false output_true"},
      {"TensorArrayV3", "handle flow"},
      {"TensorListPopBack", "output_handle tensor"},
      {"TopK", "values indices"},
      {"Unique", "y idx count"}};
  for (const auto& [prefix, outputs] : kOutputs) {
    const Names names = op.starts_with(prefix) ? split(outputs, " ") : Names();
    if (const auto found = std::ranges::find(names, name); found != names.end())
      return found - names.begin();
  }
  return 0;
}

/// A table cannot change once it is filled, so what fills it becomes its inputs.
void fill_tables(Network& network) {
  for (const SourceNode& node : network.nodes) {
    if ((node.op != "LookupTableImportV2" && node.op != "InitializeTableV2") ||
        node.inputs.size() != 3)
      continue;
    SourceNode& table = network.nodes[network.origin_of(node.inputs[0].value()).node];
    if (table.op != "HashTableV2" || !table.inputs.empty()) continue;
    table.inputs = {network.origin_of(node.inputs[1].value()),
                    network.origin_of(node.inputs[2].value())};
  }
}

/// Inputs stay names, "node:1" or "^node", until all nodes are there.
class Flattener {
 public:
  Flattener(std::shared_ptr<const proto::Graph> graph, const Functions& functions)
      : graph_(std::move(graph)), functions_(functions) {}

  Network run() && {
    for (const proto::Node& node : graph_->node())
      add(node, node.name(), {node.input().begin(), node.input().end()}, 0);
    return finish();
  }

 private:
  Network finish() {
    for (size_t i = 0; i < inputs_.size(); ++i) connect(network_.nodes[i], inputs_[i]);
    fill_tables(network_);
    raise_frames(network_);
    return std::move(network_);
  }

  /// As a network of its own.
  Function flatten_function(const proto::Function& function, const std::string& name,
                            int depth) && {
    Function flat;
    Names arguments;
    for (int i = 0; i < function.signature().input_arg_size(); ++i) {
      flat.parameters[{i}] = i;
      push_synthetic(arguments.emplace_back(fmt::format("{} argument {}", name, i)), "Placeholder",
                     {});
    }
    const Inlined inlined = inline_call(function, name + '/', arguments, {}, depth);
    add_results(name, inlined);
    for (size_t i = 0; i < inlined.results.size(); ++i)
      flat.results.push_back(network_.tensors.at(fmt::format("{}:{}", name, i)));
    flat.network = std::make_shared<const Network>(finish());
    return flat;
  }

  SourceNode& push(const std::string& name, const std::string& op, Names inputs) {
    size_t bytes = 2 * name.size();
    for (const std::string& input : inputs) bytes += sizeof(std::string) + input.size();
    Budget::spend_on_nodes(1, static_cast<int64_t>(bytes));
    require(network_.tensors.emplace(name, Edge{std::ssize(network_.nodes)}).second,
            "two nodes are called {}", in_quotes(name));
    inputs_.push_back(std::move(inputs));
    return network_.nodes.emplace_back(SourceNode{name, op});
  }

  void push_synthetic(const std::string& name, const std::string& op, Names inputs) {
    push(name, op, std::move(inputs)).is_synthetic = true;
  }

  void connect(SourceNode& node, const Names& inputs) const {
    for (const std::string& input : inputs) {
      const bool is_control = input.starts_with('^');
      const std::string name = input.substr(is_control ? 1 : 0);
      const auto whole = network_.tensors.find(name);
      const std::optional<Edge> edge =
          is_control && whole != network_.tensors.end() ? whole->second : network_.find(name);
      if (edge && is_control) node.after.push_back(edge->node);
      if (edge && !is_control) node.inputs.push_back(edge);
      // Tools that strip graphs leave control inputs behind, which change no value.
      if (!edge && !is_control)
        node.obstacle = fmt::format("its input {} is not in the graph", in_quotes(name));
    }
  }

  std::vector<DeclaredTensor> declare_results(const proto::Node& node) const {
    if (const AttributeValue* value = find_attribute(node, {"value"});
        value != nullptr && value->has_tensor())
      return {decode_declaration(value->tensor().dtype(), &value->tensor().tensor_shape())};
    std::vector<DeclaredTensor> results;
    if (const AttributeValue* types =
            find_attribute(node, {"component_types", "output_types", "dtypes", "Tdense"})) {
      const AttributeValue* shapes =
          find_attribute(node, {"shapes", "output_shapes", "dense_shapes"});
      for (int i = 0; i < types->list().type_size(); ++i) {
        const bool has_shape = shapes != nullptr && i < shapes->list().shape_size();
        results.push_back(decode_declaration(types->list().type(i),
                                             has_shape ? &shapes->list().shape(i) : nullptr));
      }
      return results;
    }
    const bool is_decoder = node.op().starts_with("Decode");
    const AttributeValue* type = find_attribute(node, {"dtype", is_decoder ? "out_type" : ""});
    const bool is_given = node.op().starts_with("Placeholder") || node.op().starts_with("Var");
    if (type == nullptr || (!is_given && !is_decoder)) return {};
    const AttributeValue* shape = find_attribute(node, {"shape"});
    const int producer = std::max(graph_->versions().producer(), graph_->version());
    const bool is_unknown =
        shape == nullptr || (node.op() == "Placeholder" && shape->shape().dim().empty() &&
                             producer <= kLastProducerWithoutScalarPlaceholders);
    return {decode_declaration(type->type(), is_unknown ? nullptr : &shape->shape())};
  }

  void add_plain(const proto::Node& proto, const std::string& name, Names inputs) {
    SourceNode& node = push(name, proto.op(), std::move(inputs));
    node.results = declare_results(proto);
    for (const auto& attribute : proto.attr()) {
      // Weights stay in the message.
      if (!attribute.value().has_tensor() || attribute.value().tensor().string_val_size() > 0)
        Budget::spend_on_nodes(0, static_cast<int64_t>(attribute.ByteSizeLong()));
      node.attributes[attribute.key()] = decode_attribute(attribute.value());
    }
    const AttributeValue* value = find_attribute(proto, {"value"});
    if ((proto.op() != "Const" && proto.op() != "HostConst") || value == nullptr) return;
    const proto::Tensor& tensor = value->tensor();
    node.value = [owner = std::shared_ptr<const proto::Tensor>(graph_, &tensor)] {
      return decode_tensor(*owner);
    };
    if (tensor.dtype() == proto::DT_STRING)
      node.attributes["strings"] = Names(tensor.string_val().begin(), tensor.string_val().end());
  }

  const proto::Function& function_of(const proto::Node& node, std::string_view attribute) const {
    const AttributeValue* value = find_attribute(node, {attribute});
    const std::string name = value != nullptr ? value->func().name() : "";
    require(functions_.contains(name), "node {} calls the function {}, which is not in the file",
            in_quotes(node.name()), in_quotes(name));
    return *functions_.at(name);
  }

  /// Of the nodes of a function, by name.
  using Operators = std::map<std::string, std::string>;

  /// The name in the whole graph of what a node of a function calls `input`.
  static std::string qualify(const std::string& scope, const Operators& operators,
                             const std::string& input) {
    if (input.starts_with('^')) return '^' + scope + input.substr(1);
    const Names parts = split(input, ":");
    if (parts.size() < 2) return scope + input;
    const int64_t within = parts.size() > 2 ? parse_integer(parts[2]).value_or(0) : 0;
    return fmt::format(
        "{}{}:{}", scope, parts[0],
        checked_add(first_output_named(find_or_empty(operators, parts[0]), parts[1]), within));
  }

  struct Inlined {
    Names results;
    /// Control inputs, for what the function does besides.
    Names effects;
  };

  /// All of the body waits for the control inputs in `after`.
  Inlined inline_call(const proto::Function& function, const std::string& scope,
                      const Names& arguments, const Names& after, int depth) {
    const auto& signature = function.signature();
    in_context("the function " + in_quotes(signature.name()), [&] { check_nesting(depth); });
    require(signature.input_arg_size() == std::ssize(arguments),
            "the function {} takes {} arguments, and gets {}", in_quotes(signature.name()),
            signature.input_arg_size(), arguments.size());
    Operators operators;
    for (const proto::Node& node : function.node_def()) operators[node.name()] = node.op();
    const size_t first = network_.nodes.size();
    for (int i = 0; i < signature.input_arg_size(); ++i) {
      Names inputs = after;
      inputs.push_back(arguments[i]);
      push_synthetic(scope + signature.input_arg(i).name(), "Identity", inputs);
    }
    for (const proto::Node& node : function.node_def()) {
      Names inputs = node.input().empty() ? after : Names();
      for (const std::string& input : node.input())
        inputs.push_back(qualify(scope, operators, input));
      add(node, scope + node.name(), inputs, depth + 1);
    }
    for (SourceNode& node : std::span(network_.nodes).subspan(first)) node.is_in_function = true;
    Inlined inlined;
    for (const auto& output : signature.output_arg()) {
      const auto found =
          std::ranges::find(function.ret(), output.name(), &proto::Function::Result::key);
      require(found != function.ret().end(), "the function {} has no result {}",
              in_quotes(signature.name()), in_quotes(output.name()));
      inlined.results.push_back(qualify(scope, operators, found->value()));
    }
    for (const auto& effect : function.control_ret())
      inlined.effects.push_back('^' + scope + effect.value());
    return inlined;
  }

  /// A node for each result, so that needing one of them does not need all.
  void add_results(const std::string& name, const Inlined& inlined) {
    push_synthetic(name, "NoOp", inlined.effects);
    for (size_t i = 0; i < inlined.results.size(); ++i)
      push_synthetic(fmt::format("{}:{}", name, i), "Identity", {inlined.results[i], '^' + name});
  }

  void add_conditional(const proto::Node& node, const std::string& name, const Names& data,
                       Names after, int depth) {
    require(!data.empty(), "node {} has no condition", in_quotes(name));
    after.insert(after.end(), {data[0], data[0]});
    push_synthetic(name + "/pivot", "Switch", after);
    std::array<Inlined, 2> branches;
    for (const int side : {0, 1}) {
      const std::string scope = name + (side == 1 ? "/then" : "/else");
      push_synthetic(scope, "Identity", {fmt::format("{}/pivot:{}", name, side)});
      branches[side] =
          inline_call(function_of(node, side == 1 ? "then_branch" : "else_branch"), scope + '/',
                      {data.begin() + 1, data.end()}, {'^' + scope}, depth);
    }
    require(branches[0].results.size() == branches[1].results.size(),
            "the branches of {} differ in their results", in_quotes(name));
    // A Merge runs whatever becomes of its control inputs, so it can wait for both branches.
    Names effects = {name + "/else", name + "/then"};
    for (const Inlined& branch : branches)
      effects.insert(effects.end(), branch.effects.begin(), branch.effects.end());
    push_synthetic(name, "Merge", effects);
    for (size_t i = 0; i < branches[0].results.size(); ++i)
      push_synthetic(fmt::format("{}:{}", name, i), "Merge",
                     {branches[0].results[i], branches[1].results[i], '^' + name});
  }

  void add(const proto::Node& node, const std::string& name, const Names& inputs, int depth) {
    Names data;
    Names after;
    for (const std::string& input : inputs)
      (input.starts_with('^') ? after : data).push_back(input);
    const std::string& op = node.op();
    if (op == "IdentityN") return add_results(name, {data, after});
    if (op == "If" || op == "StatelessIf") return add_conditional(node, name, data, after, depth);
    if (op == "While" || op == "StatelessWhile") {
      add_plain(node, name, inputs);
      for (const char* part : {"cond", "body"}) {
        network_.nodes.back().functions.push_back(
            Flattener(graph_, functions_)
                .flatten_function(function_of(node, part), name + '/' + part, depth));
      }
      return;
    }
    if (op != "PartitionedCall" && op != "StatefulPartitionedCall" && !functions_.contains(op))
      return add_plain(node, name, inputs);
    const proto::Function& function =
        functions_.contains(op) ? *functions_.at(op) : function_of(node, "f");
    add_results(name, inline_call(function, name + '/', data, after, depth));
  }

  std::shared_ptr<const proto::Graph> graph_;
  const Functions& functions_;
  Network network_;
  /// Beside the nodes.
  std::vector<Names> inputs_;
};

}  // namespace

Network flatten(const std::shared_ptr<const proto::Graph>& graph) {
  Functions functions;
  for (const proto::Function& function : graph->library().function())
    functions[function.signature().name()] = &function;
  return Flattener(graph, functions).run();
}

SourceNode read_lone_node(std::string content) {
  proto::Node proto;
  parse_message(std::move(content), proto, "TensorFlow node");
  SourceNode node{proto.name(), proto.op()};
  for (const auto& attribute : proto.attr())
    node.attributes[attribute.key()] = decode_attribute(attribute.value());
  return node;
}

Network read_graph_def(std::string content) {
  const auto graph = std::make_shared<proto::Graph>();
  parse_message(std::move(content), *graph, "TensorFlow graph");
  Network network = flatten(graph);
  network.format = "TensorFlow GraphDef";
  return network;
}

}  // namespace nncc::tensorflow
