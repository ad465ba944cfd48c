#include "frontends/states.h"

#include "compiler/ir/regions.h"
#include "compiler/passes/rewriter.h"
#include "frontends/compose/branches.h"
#include "frontends/declared.h"
#include "support/log.h"
#include "support/text.h"

namespace nncc {
namespace {

/// What the '*' of `pattern` stands for in `name`, if they match.
std::optional<std::string> match(const std::string& pattern, const std::string& name) {
  const size_t star = pattern.find('*');
  if (star == std::string::npos)
    return without_port_zero(pattern) == without_port_zero(name) ? std::optional("") : std::nullopt;
  if (name.size() + 1 < pattern.size() || !name.starts_with(pattern.substr(0, star)) ||
      !name.ends_with(pattern.substr(star + 1)))
    return std::nullopt;
  return name.substr(star, name.size() + 1 - pattern.size());
}

Value without_expect(const Graph& graph, Value value) {
  return graph[value].as<op::Expect>() != nullptr ? graph[value].inputs[0] : value;
}

/// The branch that has nothing to give for a state, where the other has. Decoders of two branches
/// say in this way that the keys of their cross-attention stay as they are.
std::optional<size_t> idle_branch(const Graph& graph, const Output& output) {
  const Node& node = graph[output.value];
  if (!output.feeds || node.as<op::Choose>() == nullptr) return std::nullopt;
  const auto is_empty = [&](size_t side) {
    const TensorType& type = graph[without_expect(graph, node.inputs[side])].type;
    return type.rank() > 0 && type.shape[0] == 0;
  };
  return is_empty(0) != is_empty(1) ? std::optional<size_t>(is_empty(0) ? 0 : 1) : std::nullopt;
}

Graph keep_states_in_idle_branches(Graph graph) {
  const std::vector<Output> all = graph.outputs;
  if (std::erase_if(graph.outputs,
                    [&](const Output& each) { return idle_branch(graph, each).has_value(); }) == 0)
    return graph;
  std::map<std::string, Value> inputs;
  Graph kept = Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    const Node& node = graph[old];
    if (const auto* input = node.as<op::Input>()) inputs[input->name] = old;
    for (Output output : all) {
      const std::optional<size_t> idle =
          output.value == old ? idle_branch(graph, output) : std::nullopt;
      if (!idle) continue;
      Values sides;
      for (const Value side : node.inputs)
        sides.push_back(rewriter.mapped(without_expect(graph, side)));
      sides[*idle] = rewriter.mapped(inputs.at(output.feeds.value()));
      output.value =
          compose::choose(rewriter.builder(), node.as<op::Choose>()->when, sides[0], sides[1]);
      rewriter.builder().output(std::move(output));
    }
    return std::nullopt;
  });
  std::ranges::stable_sort(kept.outputs, {}, [&](const Output& output) {
    return std::ranges::find(all, output.name, &Output::name);
  });
  return kept;
}

}  // namespace

void connect_states(Graph& graph, const ImportOptions& options) {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  for (const op::Input& input : graph.inputs()) inputs.push_back(input.name);
  for (const Output& output : graph.outputs) outputs.push_back(output.name);
  for (const auto& [from, to] : options.states) {
    bool is_found = false;
    for (Output& output : graph.outputs) {
      const std::optional<std::string> part = match(from, output.name);
      if (!part) continue;
      const auto input =
          std::ranges::find(inputs, part, [&](const std::string& name) { return match(to, name); });
      require(input != inputs.end(), "--state names {} for output {}, but the inputs are {}",
              in_quotes(to), in_quotes(output.name), list_names(inputs));
      require(!output.feeds, "output {} is state already", in_quotes(output.name));
      output.feeds = *input;
      is_found = true;
    }
    require(is_found, "--state names {}, but the outputs are {}", in_quotes(from),
            list_names(outputs));
  }
  graph = keep_states_in_idle_branches(std::move(graph));
  check_structure(graph);
}

Graph connect_random_state(const Graph& graph) {
  const auto is_state = [](const Node& node) {
    const auto* input = node.as<op::Input>();
    return input != nullptr && input->name == op::Random::kState;
  };
  const auto state = std::ranges::find_if(graph.nodes, is_state);
  if (state == graph.nodes.end() || graph.is_state(*state->as<op::Input>())) return graph;
  require(state->type == op::Random::state_type(), "nncc needs the name {} for itself",
          in_quotes(op::Random::kState));
  std::vector<std::string> drawing;
  for (const Node& node : graph.nodes) {
    if (node.as<op::Random>() != nullptr) merge_sources(drawing, node.sources);
  }
  if (!drawing.empty()) {
    logging::info("note: the model draws random numbers in {}, so each run gives another result",
                  list_names(drawing, 3));
  }
  Graph connected =
      Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
        if (!is_state(graph[old])) return std::nullopt;
        Builder& builder = rewriter.builder();
        const Value one_run = builder.constant(Tensor::list({0, 1}));
        if (drawing.empty()) return one_run;
        const Value now = builder.add(graph[old].op, {});
        const std::string name(op::Random::kState);
        builder.output({.name = name + "/next",
                        .value = builder.apply(ScalarOp::Add, {now, one_run}),
                        .feeds = name});
        return now;
      });
  if (!drawing.empty()) std::ranges::rotate(connected.outputs, connected.outputs.begin() + 1);
  return connected;
}

}  // namespace nncc
