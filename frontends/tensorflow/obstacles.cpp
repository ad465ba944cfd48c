#include "frontends/tensorflow/obstacles.h"

#include <algorithm>
#include <ranges>

#include "frontends/tensorflow/operators.h"
#include "frontends/tensorflow/pipelines.h"
#include "support/text.h"

namespace nncc::tensorflow {
namespace {

using Counts = std::map<std::string, int64_t>;

bool is_lacking(const Network& network, Edge edge) {
  return !is_supported(network[edge], network.is_lite) && !is_pipeline_end(network[edge]);
}

void check_frozen(const Network& network, const std::vector<Edge>& needed) {
  std::vector<std::string> variables;
  for (const Edge edge : needed) {
    if (is_variable(network[edge]) && !network[edge].value) variables.push_back(network[edge].name);
  }
  if (variables.empty()) return;
  if (!network.signatures.empty())
    fail("its checkpoint has no values for the variables {}", list_names(variables, 3));
  throw UserError(
      fmt::format("this graph was never frozen: it has no values for the variables {}",
                  list_names(variables, 3)),
      "restore its checkpoint and call tf.compat.v1.graph_util.convert_variables_to_constants, or "
      "give nncc a SavedModel");
}

/// They start the graph at the tensors nearest to the outputs that come from what is lacking. If
/// that would leave nothing to compute, they end it before such a node.
std::string cutting_flags(const Network& network, const std::vector<Edge>& needed) {
  std::set<int64_t> is_behind;
  std::set<int64_t> is_computed_on;
  std::set<std::string> starts;
  bool can_start = true;
  for (const Edge edge : needed) {
    const bool is_hidden = is_behind.contains(edge.node);
    const bool is_cut = is_hidden || is_lacking(network, edge);
    for (const std::optional<Edge>& input : network[edge].inputs) {
      if (input && is_cut) is_behind.insert(input->node);
      if (input && !is_cut &&
          (network[edge].op != "Identity" || is_computed_on.contains(edge.node)))
        is_computed_on.insert(input->node);
    }
    if (!is_cut || is_hidden) continue;
    starts.insert("--input " + shell_word(network.name_of(edge)));
    can_start &= is_computed_on.contains(edge.node);
  }
  if (can_start) return fmt::format("{}", fmt::join(starts, " "));
  for (const Edge edge : std::views::reverse(needed)) {
    if (!is_lacking(network, edge)) continue;
    for (const std::optional<Edge>& input : network[edge].inputs) {
      if (input && !network[network.origin_of(*input)].inputs.empty())
        return "--output " + shell_word(network.name_of(*input));
    }
  }
  return "";
}

/// What the operators stand for, where their names do not say.
std::string explain(const Counts& operators) {
  const auto has = [&](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(operators, [&](const auto& entry) {
      return std::ranges::any_of(parts, [&](std::string_view part) {
        return entry.first.find(part) != std::string::npos;
      });
    });
  };
  if (has({"Enter"})) return ". A graph cannot be cut within a loop";
  if (has({"Cudnn"})) return ". Export its recurrent layers for a CPU";
  if (has({"Quant", "quant"}))
    return ". Of quantized models, nncc compiles TFLite's and those with FakeQuant";
  if (has({"StatelessRandom"}))
    return ". If that is dropout, --bind the input that switches it off";
  return "";
}

void check_stateless(const Network& network, const std::vector<Edge>& needed,
                     const Ints& assignments) {
  for (const int64_t node : assignments) {
    const Edge variable = network.origin_of(network.nodes[node].inputs[0].value());
    if (std::ranges::count(needed, variable) == 0) continue;
    throw UserError(
        fmt::format("each run would change the variable {}", in_quotes(network.name_of(variable))),
        "export the model in inference mode, with any state as an input and an output for --state");
  }
}

}  // namespace

bool is_supported(const SourceNode& node, bool is_lite) {
  return node.value || is_placeholder(node) || is_variable(node) || is_switch(node) ||
         is_merge(node) || operators_of(is_lite && !node.is_flex).contains(node.op);
}

Counts count_unsupported(const Network& network, const std::vector<Edge>& needed) {
  Counts counts;
  std::set<int64_t> seen;
  for (const Edge edge : needed) {
    if (is_lacking(network, edge) && seen.insert(edge.node).second)
      ++counts[printable(network[edge].op)];
  }
  return counts;
}

void check_not_for_training(const Network& network) {
  std::vector<Edge> trained;
  for (const SourceNode& node : network.nodes) {
    if ((node.op.starts_with("Apply") || node.op.starts_with("ResourceApply")) &&
        !node.inputs.empty())
      trained.push_back(network.origin_of(node.inputs[0].value_or(Edge())));
  }
  check_frozen(network, trained);
}

void check_for_obstacles(const Network& network, const std::vector<Edge>& needed,
                         const Ints& assignments) {
  check_frozen(network, needed);
  for (const Edge edge : needed) {
    const SourceNode& node = network[edge];
    require(node.obstacle.empty(), "node {} ({}): {}", in_quotes(node.name), printable(node.op),
            node.obstacle);
  }
  const Counts unsupported = count_unsupported(network, needed);
  if (unsupported.empty()) return check_stateless(network, needed, assignments);
  if (unsupported.contains("XlaCallModule")) {
    throw UserError("this model holds a program for XLA (XlaCallModule), as JAX exports it",
                    "convert it with tf.lite.TFLiteConverter, which makes TFLite's operators of "
                    "it, or export it with jax2onnx");
  }
  const std::string flags = cutting_flags(network, needed);
  throw UserError(
      fmt::format("unsupported operators: {}{}{}", list_node_counts(unsupported),
                  explain(unsupported), flags.empty() ? "" : ". A part of the graph has none"),
      flags);
}

}  // namespace nncc::tensorflow
