#include "frontends/tensorflow/import.h"

#include <algorithm>

#include "frontends/tensor_names.h"
#include "frontends/tensorflow/complex.h"
#include "frontends/tensorflow/complex_bits.h"
#include "frontends/tensorflow/evaluation.h"
#include "frontends/tensorflow/obstacles.h"
#include "frontends/tensorflow/pipelines.h"
#include "support/log.h"
#include "support/text.h"

namespace nncc::tensorflow {
namespace {

using Endpoints = std::vector<Endpoint>;
using Names = std::vector<std::string>;

Names signature_names(const Network& network) {
  Names names;
  for (const auto& [name, signature] : network.signatures) {
    if (!name.empty()) names.push_back(name);
  }
  return names;
}

/// Empty for a GraphDef, and for a SavedModel that is cut by flags alone.
Interface choose_signature(const Network& network, const ImportOptions& options) {
  const auto& all = network.signatures;
  if (!options.signature.empty()) {
    require(!signature_names(network).empty(), "--signature names {}, but it has no signatures",
            in_quotes(options.signature));
    require(all.contains(options.signature), "--signature names {}, but the signatures are {}",
            in_quotes(options.signature), list_names(signature_names(network)));
    return all.at(options.signature);
  }
  if (all.size() == 1) return all.begin()->second;
  if (const auto found = all.find(kDefaultSignature); found != all.end()) return found->second;
  if (all.empty() || (!options.outputs.empty() && !network.is_lite)) return {};
  throw UserError(
      fmt::format("it has no default signature, but {}", list_names(signature_names(network))),
      "--signature " + shell_word(all.begin()->first));
}

bool has_edge(const Endpoints& endpoints, Edge edge) {
  return std::ranges::count(endpoints, edge, &Endpoint::edge) > 0;
}

std::vector<Edge> edges_of(const Endpoints& endpoints) {
  std::vector<Edge> edges;
  for (const Endpoint& endpoint : endpoints) edges.push_back(endpoint.edge);
  return edges;
}

/// Lets a flag or a file of data call an input with or without its ":0".
template <typename T>
void respell(std::map<std::string, T>& entries, const Endpoints& inputs) {
  for (const Endpoint& input : inputs) {
    const std::string& name = input.declared.name;
    for (const std::string& other : {name + ":0", without_port_zero(name)}) {
      if (!entries.contains(name) && entries.contains(other))
        entries[name] = entries.extract(other).mapped();
    }
  }
}

/// Converters leave scales on wide integers, which are sizes or indices.
std::optional<Quantization> quantization_of(const DeclaredTensor& port) {
  return port.dtype && byte_size(*port.dtype) <= 2 ? port.quantization : std::nullopt;
}

/// Older TFLite files have no sizes for a shape that is unknown, and 1 for such a size.
DeclaredTensor without_guesses(DeclaredTensor declared) {
  if (!declared.shape || declared.shape->empty()) return {declared.name};
  for (DeclaredSize& size : *declared.shape) {
    if (size.value == Dim(1)) size.value.reset();
  }
  return declared;
}

class Importer {
 public:
  Importer(const Network& network, ImportOptions options)
      : network_(network),
        options_(std::move(options)),
        signature_(choose_signature(network, options_)) {
    for (const std::string& name : options_.inputs)
      inputs_.push_back(look_up("--input", name, signature_.inputs));
    choose_outputs();
    for (const auto& [name, value] : options_.bindings) {
      Endpoint bound = look_up("--bind", name, signature_.inputs);
      if (bound.declared.type_name.empty()) bound.declared.dtype = value.dtype();
      bindings_[bound.edge] = fit_binding(bound.declared, value);
    }
    Builder scratch;
    Evaluation& survey = survey_.emplace(network_, edges_of(outputs_), cuts(scratch));
    choose_states(scratch);
    // Known conditions and dropouts decide which inputs are needed at all.
    const auto folds = [](const SourceNode& node) {
      return is_switch(node) || node.op == "RandomUniform";
    };
    if (std::ranges::any_of(survey.computed(), folds,
                            [&](Edge edge) -> const SourceNode& { return network_[edge]; }))
      survey.run(scratch);
    add_needed_inputs();
  }

  void summarize(ModelSummary& summary) const {
    for (const Endpoint& input : inputs_) summary.inputs.push_back(input.declared);
    for (const Endpoint& output : outputs_) summary.outputs.push_back(output.declared);
    summary.unsupported = count_unsupported(network_, survey_.value().computed());
  }

  Graph run() && {
    Builder builder;
    builder.set_limits(options_.limits, options_.missed_limits);
    Evaluation::Cuts values = cuts(builder);
    try {
      const std::vector<TensorType> types = size_inputs();
      for (size_t i = 0; i < types.size(); ++i)
        values[inputs_[i].edge] = add_input(builder, inputs_[i], types[i]);
    } catch (const UserError&) {
      // Nobody should look for sizes only to learn of this afterwards.
      check_for_obstacles(network_, survey_.value().computed(), survey_.value().assignments());
      throw;
    }
    for (const State& state : states_) {
      const Tensor initial = network_[state.before].value();
      values[state.before] = builder.add(
          op::Input{network_.name_of(state.before), initial.type(), std::nullopt, initial}, {});
    }
    Evaluation evaluation(network_, results(), values);
    evaluation.run(builder);
    check_for_obstacles(network_, evaluation.computed(), evaluation.assignments());
    for (const Endpoint& output : outputs_) {
      Value value = evaluation.value_of(output.edge);
      if (builder.dtype(value) == DType::UInt64 &&
          (output.declared.type_name == "complex64" ||
           has_complex_numbers(network_, network_[network_.origin_of(output.edge)]))) {
        value = unpack_complex(builder, value).joined();
      } else {
        check_element_type(output.declared, builder.dtype(value));
      }
      builder.output({.name = output.declared.name,
                      .value = value,
                      .quantization = quantization_of(output.declared)});
    }
    for (const State& state : states_) {
      const std::string name = network_.name_of(state.before);
      builder.output(
          {.name = name + "/next", .value = evaluation.value_of(state.after), .feeds = name});
    }
    evaluation.check_assertions();
    check_shapes(evaluation, builder);
    if (const auto& dropped = evaluation.dropped_checks(); !dropped.empty()) {
      logging::info("note: the library leaves out the model's checks of its data in {}",
                    list_names({dropped.begin(), dropped.end()}, 3));
    }
    return std::move(builder).finish();
  }

 private:
  Value add_input(Builder& builder, const Endpoint& input, const TensorType& type) const {
    const SourceNode& node = network_[input.edge];
    require(!network_.is_lite || !is_placeholder(node) || node.obstacle.empty(), "input {}: {}",
            in_quotes(input.declared.name), node.obstacle);
    return builder.add(op::Input{input.declared.name, type, quantization_of(input.declared)}, {});
  }

  /// TFLite's converter computes every shape. Where it had the sizes that nncc has, another result
  /// means that the two disagree about an operator.
  void check_shapes(const Evaluation& evaluation, const Builder& builder) const {
    const bool is_as_converted = network_.is_lite && options_.inputs.empty() && bindings_.empty() &&
                                 std::ranges::all_of(inputs_, has_fixed_sizes, &Endpoint::declared);
    for (const Edge edge : is_as_converted ? evaluation.computed() : std::vector<Edge>()) {
      const DeclaredTensor& declared = network_[edge].results.at(edge.output);
      const Shape shape = builder.shape(evaluation.value_of(edge));
      require(!contradicts(without_guesses(declared), shape), "node {} ({}): {}",
              in_quotes(network_[edge].name), printable(network_[edge].op),
              describe_contradiction(declared, shape));
    }
    for (const Endpoint& output : outputs_) {
      const Shape shape = builder.shape(evaluation.value_of(output.edge));
      if (contradicts(network_.is_lite ? without_guesses(output.declared) : output.declared, shape))
        logging::warn("warning: {}", describe_contradiction(output.declared, shape));
    }
  }

  /// As far as the file says.
  Endpoint describe(Edge edge) const {
    const SourceNode& node = network_[edge];
    DeclaredTensor declared;
    if (is_pipeline_end(node) && !network_.is_lite) {
      declared = describe_pipeline_output(network_, edge);
    } else if (edge.output < std::ssize(node.results)) {
      declared = node.results[edge.output];
    }
    declared.name = network_.name_of(edge);
    return {edge, declared};
  }

  Endpoint look_up(std::string_view flag, const std::string& name, const Endpoints& keyed) const {
    for (const Endpoint& endpoint : keyed) {
      if (without_port_zero(endpoint.declared.name) == without_port_zero(name)) return endpoint;
    }
    if (const std::optional<Edge> edge = network_.find(name)) return describe(*edge);
    Names known;
    for (const Endpoint& endpoint : keyed) known.push_back(endpoint.declared.name);
    for (const SourceNode& node : network_.nodes) known.push_back(node.name);
    throw no_such_tensor(flag, name, known);
  }

  void choose_outputs() {
    for (const std::string& name : options_.outputs)
      outputs_.push_back(look_up("--output", name, signature_.outputs));
    if (outputs_.empty() && !signature_.composite_outputs.empty()) {
      throw UserError(fmt::format("the output {} is sparse or ragged, which is not supported",
                                  in_quotes(signature_.composite_outputs[0])),
                      "--output NAME, for each of the others");
    }
    if (outputs_.empty()) outputs_ = signature_.outputs;
    if (!outputs_.empty()) return;
    check_not_for_training(network_);
    for (const Edge edge : network_.is_lite ? std::vector<Edge>()
                                            : find_inference_outputs(network_, edges_of(inputs_)))
      outputs_.push_back(describe(edge));
    if (!outputs_.empty()) return;
    const bool has_inputs =
        !inputs_.empty() || std::ranges::any_of(network_.nodes, [](const SourceNode& node) {
          return node.op.starts_with("Placeholder") || is_pipeline_end(node);
        });
    if (has_inputs)
      throw UserError("nncc cannot tell what the graph's outputs are", "--output NAME");
    throw UserError("the graph has no inputs, so none of its results depends on one",
                    "--input NAME, which makes a constant an input");
  }

  std::vector<Edge> results() const {
    std::vector<Edge> edges = edges_of(outputs_);
    for (const State& state : states_) edges.push_back(state.after);
    return edges;
  }

  /// Those that the outputs need, now or in a later run.
  void choose_states(Builder& scratch) {
    for (size_t before = SIZE_MAX; before != states_.size();) {
      before = states_.size();
      const std::vector<Edge> needed = survey_.value().computed();
      states_ = network_.states;
      std::erase_if(states_, [&](const State& state) {
        return std::ranges::count(needed, state.before) == 0;
      });
      if (before != states_.size()) survey_.emplace(network_, results(), cuts(scratch));
    }
  }

  /// With the values of those that are bound.
  Evaluation::Cuts cuts(Builder& builder) const {
    Evaluation::Cuts all;
    for (const Endpoints* endpoints : {&signature_.inputs, &inputs_}) {
      for (const Endpoint& input : *endpoints) all[input.edge];
    }
    for (const auto& [edge, value] : bindings_) all[edge] = builder.constant(value);
    return all;
  }

  void add_needed_inputs() {
    const std::vector<Edge> found = survey_.value().needed();
    const std::set<Edge> needed(found.begin(), found.end());
    const auto add = [&](const Endpoint& input) {
      if (!has_edge(inputs_, input.edge) && !bindings_.contains(input.edge))
        inputs_.push_back(input);
    };
    const bool is_cut = !options_.inputs.empty() || !options_.outputs.empty();
    for (const Endpoint& input : signature_.inputs) {
      // What only a pipeline reads has no type that a library could take.
      if (needed.contains(input.edge) || (!is_cut && input.declared.dtype)) add(input);
    }
    for (const Edge edge : needed) {
      if (is_placeholder(network_[edge]) || is_pipeline_end(network_[edge])) add(describe(edge));
    }
  }

  /// Where the file does not declare a tensor that is cut, importing what precedes it tells.
  DeclaredTensor infer_declaration(const Endpoint& input) const {
    const std::string& name = input.declared.name;
    try {
      const Graph before =
          Importer(network_, {.outputs = {name}, .signature = options_.signature}).run();
      return declare(name, before[before.outputs[0].value].type);
    } catch (const UserError&) {
      // What precedes a cut is often the reason for it; then --shape has to say.
      const auto fed = options_.fed.find(name);
      const auto* type = network_[input.edge].attribute<std::string>("T");
      const DType guess = dtype_named(type != nullptr ? *type : "").value_or(DType::Float32);
      return {name, fed != options_.fed.end() ? fed->second.dtype : guess};
    }
  }

  /// Strings go into a model only to be parsed, and the cut after that may be far from clear.
  void check_numeric(const Endpoint& input) const {
    if (input.declared.type_name != "string") return;
    const bool has_others = network_.signatures.size() > 1;
    throw UserError(fmt::format("input {} is a string, and a library takes only numbers",
                                in_quotes(input.declared.name)),
                    has_others ? "--signature, with one of " + list_names(signature_names(network_))
                               : "--input NAME, for the first tensor of numbers");
  }

  std::vector<TensorType> size_inputs() {
    respell(options_.shapes, inputs_);
    respell(options_.fed, inputs_);
    std::vector<DeclaredTensor> declared;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const Endpoint& input = inputs_[i];
      const bool is_named = i < options_.inputs.size();
      if (is_pipeline_end(network_[input.edge]) && !is_named) {
        logging::info("note: the input pipeline is left out, and {} ({}) becomes an input",
                      in_quotes(input.declared.name), printable(network_[input.edge].op));
      }
      check_numeric(input);
      declared.push_back(is_named && input.declared.type_name.empty() ? infer_declaration(input)
                                                                      : input.declared);
    }
    return resolve_input_types(declared, options_, {1, 224, 224, 3});
  }

  const Network& network_;
  ImportOptions options_;
  Interface signature_;
  Endpoints inputs_;
  Endpoints outputs_;
  std::vector<State> states_;
  std::map<Edge, Tensor> bindings_;
  /// With no values for the inputs.
  std::optional<Evaluation> survey_;
};

}  // namespace

ModelSummary summarize_network(const Network& network, const ImportOptions& options) {
  ModelSummary summary{network.format};
  if (signature_names(network).size() > (network.is_lite ? 1 : 0))
    summary.format += ", with the signatures " + list_names(signature_names(network));
  for (const SourceNode& node : network.nodes) {
    if (!node.is_synthetic && !node.value && !is_placeholder(node))
      ++summary.operators[printable(node.op)];
  }
  try {
    Importer(network, options).summarize(summary);
  } catch (const UserError& error) {
    // Importing says why, and the rest is still worth showing.
    logging::debug("{}", error.what());
  }
  return summary;
}

Graph import_network(const Network& network, const ImportOptions& options) {
  return Importer(network, options).run();
}

}  // namespace nncc::tensorflow
