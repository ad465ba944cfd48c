#include "frontends/onnx/onnx.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <ranges>

#include "frontends/compose/short_floats.h"
#include "frontends/messages.h"
#include "frontends/onnx/functions.h"
#include "frontends/onnx/old_opsets.h"
#include "frontends/onnx/onnx-ml.pb.h"
#include "frontends/onnx/operators.h"
#include "frontends/onnx/subgraph.h"
#include "frontends/onnx/tensors.h"
#include "frontends/onnx/unsupported.h"
#include "frontends/tensor_names.h"
#include "support/budget.h"
#include "support/log.h"
#include "support/text.h"

namespace nncc {
namespace {

using namespace onnx_import;
using Names = std::vector<std::string>;
using Scope = std::unordered_map<std::string, Value>;

/// Takes the content, to free it before the weights are worked on.
onnx::ModelProto parse(std::string content) {  // NOLINT(performance-unnecessary-value-param)
  onnx::ModelProto model;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(content.data()),
                                                static_cast<int>(content.size()));
  // A graph lies in an attribute of a node, and its tensors and types take a few levels more.
  stream.SetRecursionLimit(3 * kMaxNesting + 16);
  if (!model.ParseFromCodedStream(&stream) || !stream.ConsumedEntireMessage()) {
    throw UserError(
        fmt::format("this ONNX file is damaged, or nests graphs more than {} deep", kMaxNesting),
        "download or copy the file again");
  }
  inline_functions(model);
  return model;
}

std::optional<int64_t> standard_opset(const onnx::ModelProto& model) {
  for (const auto& opset : model.opset_import()) {
    if (is_standard(opset.domain())) return opset.version();
  }
  // A model of only such operators need not name it.
  const bool is_classical = std::ranges::count(model.opset_import(), kMachineLearning,
                                               &onnx::OperatorSetIdProto::domain) > 0;
  return is_classical ? std::optional(kFirstModernOpset) : std::nullopt;
}

int64_t checked_opset(int64_t opset) {
  if (opset >= kOldestOpset && opset <= kNewestOpset) return opset;
  throw UserError(
      fmt::format("the model uses opset {}, and nncc knows what operators mean in opsets {} to {}",
                  opset, kOldestOpset, kNewestOpset),
      fmt::format("export it for opset {}, or convert it with onnx.version_converter",
                  opset < kOldestOpset ? 13 : kNewestOpset));
}

int64_t checked_opset(const onnx::ModelProto& model) {
  if (model.ir_version() > onnx::IR_VERSION) {
    logging::warn("warning: the model has ONNX IR version {}, and nncc knows versions up to {}",
                  model.ir_version(), static_cast<int>(onnx::IR_VERSION));
  }
  const std::optional<int64_t> opset = standard_opset(model);
  if (!opset)
    throw UserError("the model names no opset, so it may be cut off",
                    "download or export the file again");
  return checked_opset(*opset);
}

void check_domain_version(const onnx::ModelProto& model, const onnx::NodeProto& node) {
  if (is_standard(node.domain())) return;
  for (const auto& opset : model.opset_import()) {
    const int64_t newest = node.domain() == kMachineLearning ? kNewestMachineLearning : 1;
    require(opset.domain() != node.domain() || opset.version() <= newest,
            "the model uses version {} of {}, and nncc knows up to version {}", opset.version(),
            node.domain(), newest);
  }
}

const Operator* operator_of(const onnx::NodeProto& node) {
  return find_operator(node.domain(), node.op_type());
}

/// Those that only move strings, or name classes by them.
bool takes_strings(const onnx::NodeProto& node) {
  static const std::set<std::string> kOperators = {"ArrayFeatureExtractor",
                                                   "Cast",
                                                   "CategoryMapper",
                                                   "Concat",
                                                   "Flatten",
                                                   "Gather",
                                                   "Identity",
                                                   "LabelEncoder",
                                                   "Reshape",
                                                   "Slice",
                                                   "Squeeze",
                                                   "Transpose",
                                                   "Unsqueeze"};
  return kOperators.contains(node.op_type());
}

/// The others get a sequence as one tensor, and no optional that is absent.
bool takes_containers(const onnx::NodeProto& node) {
  return node.op_type().find("Sequence") != std::string::npos ||
         node.op_type().starts_with("Optional");
}

/// The inputs that a caller supplies. Before IR version 4, weights were listed among them.
std::vector<DeclaredTensor> true_inputs(const onnx::GraphProto& graph) {
  std::set<std::string> taken;
  for (const auto& initializer : graph.initializer()) taken.insert(initializer.name());
  for (const auto& sparse : graph.sparse_initializer()) taken.insert(sparse.values().name());
  std::vector<DeclaredTensor> inputs;
  for (const auto& input : graph.input()) {
    if (taken.insert(input.name()).second) inputs.push_back(decode_declaration(input));
  }
  return inputs;
}

class Importer {
 public:
  Importer(onnx::ModelProto& model, Path folder, const ImportOptions& options)
      : model_(model),
        graph_(*model.mutable_graph()),
        folder_(std::move(folder)),
        options_(options) {}

  Graph run() && {
    Names outputs = options_.outputs;
    if (outputs.empty()) {
      for (const auto& output : graph_.output()) outputs.push_back(output.name());
    }
    require(!outputs.empty(), "the graph has no outputs");
    check_names();
    std::set<std::string> cuts(options_.inputs.begin(), options_.inputs.end());
    for (const auto& [name, value] : options_.bindings) cuts.insert(name);
    const Subgraph subgraph = find_subgraph(graph_, outputs, cuts);
    check_operators(graph_, subgraph, outputs);
    opset_ = checked_opset(model_);

    builder_.set_limits(options_.limits, options_.missed_limits);
    add_inputs(subgraph);
    add_constants(subgraph);
    add_nodes(graph_, subgraph);
    check_shapes(outputs);
    for (const std::string& name : outputs) add_output(name);
    return std::move(builder_).finish();
  }

 private:
  void check_names() const {
    Names known;
    for (const auto& input : graph_.input()) known.push_back(input.name());
    for (const auto& initializer : graph_.initializer()) known.push_back(initializer.name());
    for (const auto& node : graph_.node())
      known.insert(known.end(), node.output().begin(), node.output().end());
    const auto check = [&](std::string_view flag, const std::string& name) {
      if (!name.empty() && std::ranges::find(known, name) != known.end()) return;
      throw no_such_tensor(flag, name, known);
    };
    for (const std::string& name : options_.inputs) check("--input", name);
    for (const std::string& name : options_.outputs) check("--output", name);
    for (const auto& [name, value] : options_.bindings) check("--bind", name);
  }

  std::optional<DeclaredTensor> find_declaration(const std::string& name) const {
    for (const auto* list : {&graph_.input(), &graph_.value_info(), &graph_.output()}) {
      for (const auto& info : *list) {
        if (info.name() == name && info.has_type()) return decode_declaration(info);
      }
    }
    for (const auto& initializer : graph_.initializer()) {
      if (initializer.name() == name) return decode_declaration(initializer);
    }
    return std::nullopt;
  }

  /// Where the file does not declare a tensor that is cut, importing what precedes it tells.
  DeclaredTensor declaration_of(const std::string& name) const {
    DeclaredTensor declared = find_declaration(name).value_or(DeclaredTensor{name, DType::Float32});
    if (declared.shape) return declared;
    try {
      onnx::ModelProto copy = model_;
      const Graph before = Importer(copy, folder_, {.outputs = {name}}).run();
      return declare(name, before[before.outputs[0].value].type);
    } catch (const UserError&) {
      // What precedes a cut is often the reason for it; then --shape has to say.
      if (options_.fed.contains(name)) declared.dtype = options_.fed.at(name).dtype;
      return declared;
    }
  }

  void add_inputs(const Subgraph& subgraph) {
    std::vector<DeclaredTensor> inputs;
    for (const std::string& name : options_.inputs) inputs.push_back(declaration_of(name));
    const bool is_cut = !options_.inputs.empty() || !options_.outputs.empty();
    for (const DeclaredTensor& input : true_inputs(graph_)) {
      const bool is_taken = std::ranges::count(options_.inputs, input.name) > 0 ||
                            options_.bindings.contains(input.name);
      if (!is_taken && (!is_cut || subgraph.leaves.contains(input.name))) inputs.push_back(input);
    }
    const std::vector<TensorType> types = resolve_input_types(inputs, options_);
    for (size_t i = 0; i < inputs.size(); ++i)
      scopes_.back()[inputs[i].name] =
          decoded(inputs[i].name, builder_.input(inputs[i].name, types[i]));
  }

  std::optional<compose::SmallFloat> declared_small_float(const std::string& name) const {
    for (const auto* list : {&graph_.input(), &graph_.value_info(), &graph_.output()}) {
      const auto found = std::ranges::find(*list, name, &onnx::ValueInfoProto::name);
      if (found != list->end())
        return Meaning::of_type(found->type().tensor_type().elem_type()).small_float;
    }
    return std::nullopt;
  }

  /// Callers pass the bits of small floats.
  Value decoded(const std::string& name, Value given) {
    const std::optional<compose::SmallFloat> small = declared_small_float(name);
    return small ? decode(builder_, given, *small) : given;
  }

  void add_output(const std::string& name) {
    const Meaning meaning = meaning_of(name);
    Output output{name, in_context("output " + in_quotes(name), [&] { return tensor_of(name); })};
    if (const std::optional<compose::SmallFloat> small = declared_small_float(name))
      output.value = encode(builder_, output.value, *small);
    output.labels = meaning.is_text ? labels_.all() : meaning.columns;
    if (meaning.is_text) {
      logging::info(
          "note: output {} has numbers in place of strings. The header and the manifest list their "
          "labels: {}",
          in_quotes(name), list_names(output.labels, 3));
    } else if (!meaning.columns.empty()) {
      logging::info("note: output {} is a matrix in place of maps, with a column for each of {}",
                    in_quotes(name), list_names(output.labels, 3));
    }
    builder_.output(std::move(output));
  }

  void add_constants(const Subgraph& subgraph) {
    for (const auto& [name, value] : options_.bindings) {
      const DeclaredTensor declared =
          find_declaration(name).value_or(DeclaredTensor{name, value.dtype()});
      scopes_.back()[name] = decoded(name, builder_.constant(fit_binding(declared, value)));
    }
    add_weights(graph_, subgraph);
  }

  void add_weights(onnx::GraphProto& graph, const Subgraph& subgraph) {
    Scope& values = scopes_.back();
    const auto add = [&](const std::string& name, auto& proto, auto&... labels) {
      if (!subgraph.leaves.contains(name) || values.contains(name)) return;
      values[name] = builder_.constant(in_context(
          "weight " + in_quotes(name), [&] { return take_tensor(proto, folder_, labels...); }));
    };
    // Of two with one name, ONNX Runtime takes the later.
    for (auto& initializer : std::views::reverse(*graph.mutable_initializer()))
      add(initializer.name(), initializer, labels_);
    for (auto& sparse : *graph.mutable_sparse_initializer()) add(sparse.values().name(), sparse);
  }

  Value value_of(const std::string& name) const {
    for (const Scope& scope : std::views::reverse(scopes_)) {
      if (const auto found = scope.find(name); found != scope.end()) return found->second;
    }
    fail("{} is neither an input, a weight nor the output of a node", in_quotes(name));
  }

  Meaning meaning_of(const std::string& name) const {
    return meanings_.contains(name) ? meanings_.at(name) : Meaning();
  }

  /// For what knows nothing of sequences and optional values.
  Value tensor_of(const std::string& name) {
    const Meaning meaning = meaning_of(name);
    require(!meaning.is_absent,
            "the optional {} has no value, and a run cannot decide whether it has one",
            in_quotes(name));
    return meaning.items ? stack_items(builder_, *meaning.items) : value_of(name);
  }

  /// The graph of a branch or a loop sees the values around it, and its own are forgotten after it.
  Values add_inner_graph(onnx::GraphProto& graph, const Values& arguments) {
    Names outputs;
    for (const auto& output : graph.output()) outputs.push_back(output.name());
    const Subgraph subgraph = find_subgraph(graph, outputs, {});
    check_operators(graph, subgraph, {});
    check_nesting(static_cast<int>(scopes_.size()));
    scopes_.emplace_back();
    const Names sources = builder_.sources();
    const std::vector<DeclaredTensor> inputs = true_inputs(graph);
    require(inputs.size() == arguments.size(), "its graph has {} inputs, and is given {}",
            inputs.size(), arguments.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      // The number of an iteration and its condition may be declared as vectors of one element.
      const auto& declared = inputs[i].shape;
      const bool is_vector =
          i < 2 && declared && declared->size() == 1 && builder_.rank(arguments[i]) == 0;
      scopes_.back()[inputs[i].name] =
          is_vector ? builder_.reshape(arguments[i], {1}) : arguments[i];
    }
    add_weights(graph, subgraph);
    add_nodes(graph, subgraph);
    Values results;
    for (const std::string& name : outputs) {
      require(!meaning_of(name).is_text, "strings cannot leave a branch or a loop");
      results.push_back(tensor_of(name));
    }
    scopes_.pop_back();
    builder_.set_sources(sources);
    return results;
  }

  void add_nodes(onnx::GraphProto& graph, const Subgraph& subgraph) {
    check_fields_are_known(graph, "a graph");
    for (const auto& input : graph.input())
      meanings_[input.name()] = Meaning::of_type(input.type().tensor_type().elem_type());
    for (const auto& weight : graph.initializer())
      meanings_[weight.name()] = Meaning::of_type(weight.data_type());
    for (const int index : subgraph.nodes) add_node(*graph.mutable_node(index));
    for (const auto& [declared, value] : declared_values(graph))
      check_element_type(declared, builder_.dtype(value));
  }

  /// Those that have been imported from `graph`, in its own scope.
  std::vector<std::pair<DeclaredTensor, Value>> declared_values(
      const onnx::GraphProto& graph) const {
    std::set<std::string> results;
    for (const auto& node : graph.node())
      results.insert(node.output().begin(), node.output().end());
    std::vector<std::pair<DeclaredTensor, Value>> values;
    for (const auto* list : {&graph.value_info(), &graph.output()}) {
      for (const auto& info : *list) {
        const auto found = scopes_.back().find(info.name());
        if (found == scopes_.back().end() || !results.contains(info.name()) ||
            !info.type().has_tensor_type())
          continue;
        DeclaredTensor& declared =
            values.emplace_back(decode_declaration(info), found->second).first;
        if (Meaning::of_type(info.type().tensor_type().elem_type()).small_float)
          declared.dtype = DType::Float32;
        if (declared.type_name == "STRING" && meaning_of(info.name()).is_text)
          declared.dtype = DType::Int64;
      }
    }
    return values;
  }

  /// People change the sizes of inputs and weights, and leave the other declarations as they were.
  /// ONNX Runtime runs such a file, so only what no other sizes would explain is an error.
  void check_shapes(const Names& outputs) const {
    const bool is_as_exported = options_.inputs.empty() && options_.bindings.empty() &&
                                std::ranges::all_of(true_inputs(graph_), has_fixed_sizes);
    bool has_warned = false;
    for (const auto& [declared, value] : declared_values(graph_)) {
      const Shape shape = builder_.shape(value);
      // Exporters also write no sizes for a shape that they do not know.
      if (!contradicts(declared, shape) || declared.shape.value().empty()) continue;
      const std::string problem = describe_contradiction(declared, shape);
      require(!is_as_exported || declared.shape.value().size() == shape.size(), "{}", problem);
      const bool matters = is_as_exported || std::ranges::count(outputs, declared.name) > 0;
      if (matters && !std::exchange(has_warned, true)) logging::warn("warning: {}", problem);
    }
  }

  Values import_node(onnx::NodeProto& proto) {
    const Operator& known = *operator_of(proto);
    if (proto.op_type() == "Identity" && proto.input_size() == 1 && proto.output_size() == 1) {
      const Meaning meaning = meaning_of(proto.input(0));
      if (meaning.items || meaning.is_absent || !meaning.columns.empty()) {
        meanings_[proto.output(0)] = meaning;
        return {value_of(proto.input(0))};
      }
    }
    std::vector<std::optional<Value>> inputs;
    std::optional<DType> short_type;
    for (const std::string& input : proto.input()) {
      std::optional<Value>& value = inputs.emplace_back();
      if (input.empty()) continue;
      require(!meaning_of(input).is_text || takes_strings(proto),
              "it cannot take strings, which nncc has only as labels");
      value = takes_containers(proto) ? value_of(input) : tensor_of(input);
      if (std::ssize(inputs) == known.results_like + 1 && is_short_float(builder_.dtype(*value)))
        short_type = builder_.dtype(*value);
      if (known.results_like != kOwnTypes) value = short_floats_.widen(builder_, *value);
    }
    check_domain_version(model_, proto);
    const int64_t opset = checked_opset(opset_of_function(proto).value_or(opset_));
    if (is_standard(proto.domain())) upgrade_old_node(proto, opset, inputs, builder_);
    OnnxNode node(proto, inputs, builder_, std::max(opset, kFirstModernOpset), folder_, labels_,
                  std::bind_front(&Importer::add_inner_graph, this));
    std::vector<Meaning> meanings;
    for (const std::string& input : proto.input()) meanings.push_back(meaning_of(input));
    node.set_meanings(std::move(meanings));
    Values results = known.import(node);
    node.check_all_read();
    for (int i = 0; i < std::min<int64_t>(proto.output_size(), std::ssize(results)); ++i)
      meanings_[proto.output(i)] = node.result_meaning().for_result(builder_.dtype(results[i]));
    for (Value& result : results)
      result = short_type ? short_floats_.narrow(builder_, result, *short_type) : result;
    return results;
  }

  void add_node(onnx::NodeProto& proto) {
    const auto named = std::ranges::find_if_not(proto.output(), &std::string::empty);
    const std::string& name = proto.name().empty() ? *named : proto.name();
    builder_.set_sources({name});
    Budget::spend_on_nodes(1);
    in_context(fmt::format("node {} ({})", in_quotes(name), proto.op_type()), [&] {
      const Values results = import_node(proto);
      for (int i = 0; i < proto.output_size(); ++i) {
        if (proto.output(i).empty()) continue;
        require(i < std::ssize(results), "its output {} ({}) is not supported", i,
                in_quotes(proto.output(i)));
        scopes_.back().try_emplace(proto.output(i), results[i]);
      }
    });
  }

  const onnx::ModelProto& model_;
  onnx::GraphProto& graph_;
  Path folder_;
  const ImportOptions& options_;
  int64_t opset_ = 0;
  Builder builder_;
  /// 16-bit floats are rounded only where the model casts them or gives them out.
  compose::ShortFloats short_floats_;
  std::map<std::string, Meaning> meanings_;
  Labels labels_;
  /// The model's graph, and then those of the branches and loops that are being imported.
  std::vector<Scope> scopes_ = {Scope()};
};

}  // namespace

ModelSummary summarize_onnx(std::string content) {
  const onnx::ModelProto model = parse(std::move(content));
  ModelSummary summary{fmt::format("ONNX, opset {}", standard_opset(model).value_or(0)),
                       true_inputs(model.graph())};
  for (const auto& output : model.graph().output())
    summary.outputs.push_back(decode_declaration(output));
  for (const onnx::NodeProto& node : model.graph().node()) {
    ++summary
          .operators[is_standard(node.domain()) ? printable(node.op_type()) : qualified_name(node)];
    if (operator_of(node) == nullptr) ++summary.unsupported[qualified_name(node)];
  }
  return summary;
}

Graph import_onnx(std::string content, const Path& folder, const ImportOptions& options) {
  onnx::ModelProto model = parse(std::move(content));
  return Importer(model, folder, options).run();
}

}  // namespace nncc
