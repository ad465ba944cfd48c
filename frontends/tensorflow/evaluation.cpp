#include "frontends/tensorflow/evaluation.h"

#include <algorithm>
#include <deque>
#include <ranges>

#include "frontends/compose/branches.h"
#include "frontends/tensorflow/complex.h"
#include "frontends/tensorflow/obstacles.h"
#include "frontends/tensorflow/operators.h"
#include "frontends/tensorflow/pipelines.h"
#include "frontends/tensorflow/quantized.h"
#include "support/budget.h"
#include "support/text.h"

namespace nncc::tensorflow {
namespace {

std::vector<Edge> present_inputs(const SourceNode& node) {
  std::vector<Edge> edges;
  for (const std::optional<Edge>& input : node.inputs) {
    if (input) edges.push_back(*input);
  }
  return edges;
}

/// Returns the type that the node's float results then have to be given.
std::optional<DType> widen_short_floats(const SourceNode& node,
                                        std::vector<std::optional<Value>>& inputs, Builder& builder,
                                        const compose::ShortFloats& short_floats) {
  // The nodes of a function see to that themselves.
  if (!node.functions.empty()) return std::nullopt;
  std::optional<DType> short_type;
  for (std::optional<Value>& input : inputs) {
    if (!input || !is_short_float(builder.dtype(*input))) continue;
    short_type = builder.dtype(*input);
    input = short_floats.widen(builder, *input);
  }
  const bool names_its_type = node.op == "Cast" || node.op == "CAST" ||
                              (!node.results.empty() && node.results[0].dtype == DType::Float32);
  return names_its_type ? std::nullopt : short_type;
}

/// A loop's way back is left out, so that a cut within a loop is not reported as a cycle.
bool hides_its_inputs(const SourceNode& node) {
  return is_pipeline_end(node) || node.op == "NextIteration" || node.op == "RefNextIteration";
}

/// Monotonic in each operand, so equal results at two bounds hold for all between them.
bool is_monotonic(const SourceNode& node) {
  static const std::set<std::string> kOperators = {"Add",          "AddV2",    "Sub",  "Mul",
                                                   "Identity",     "Floor",    "Less", "Greater",
                                                   "GreaterEqual", "LessEqual"};
  return kOperators.contains(node.op);
}

void check_result_types(const SourceNode& node, const Values& results, const Builder& builder) {
  for (size_t i = 0; i < std::min(results.size(), node.results.size()); ++i) {
    DeclaredTensor declared = node.results[i];
    // Lists and tables are held as tensors.
    if (declared.type_name == "variant" || declared.type_name == "resource") continue;
    if (declared.name.empty()) declared.name = node.name;
    if (narrow_integer_named(declared.type_name)) declared.dtype = DType::Int8;
    if (declared.type_name == "complex64") declared.dtype = DType::UInt64;
    check_element_type(declared, builder.dtype(results[i]));
  }
}

Values import_call(const Function& function, const Values& arguments, Builder& builder,
                   std::set<std::string>& dropped_checks) {
  const Network& network = *function.network;
  Budget::spend_on_nodes(1 + std::ssize(network.nodes));
  Evaluation::Cuts cuts;
  for (const auto& [edge, parameter] : function.parameters) {
    require(parameter < arguments.size(), "a function of it needs more than its {} inputs",
            arguments.size());
    cuts[edge] = arguments[parameter];
  }
  const std::vector<std::string> sources = builder.sources();
  Evaluation evaluation(network, function.results, cuts);
  evaluation.run(builder);
  builder.set_sources(sources);
  check_for_obstacles(network, evaluation.computed(), evaluation.assignments());
  evaluation.check_assertions();
  dropped_checks.insert(evaluation.dropped_checks().begin(), evaluation.dropped_checks().end());
  for (const int64_t node : evaluation.assignments())
    fail("{} changes a variable, which is not supported", in_quotes(network.nodes[node].name));
  Values results;
  for (const Edge edge : function.results) results.push_back(evaluation.value_of(edge));
  return results;
}

}  // namespace

Evaluation::Evaluation(const Network& network, std::vector<Edge> outputs, Cuts cuts)
    : network_(network),
      outputs_(std::move(outputs)),
      cuts_(std::move(cuts)),
      outcomes_(network.nodes.size()) {
  order_nodes();
}

Ints Evaluation::prerequisites_of(int64_t node) const {
  const SourceNode& source = network_.nodes[node];
  if (hides_its_inputs(source)) return {};
  Ints nodes = source.after;
  for (const Edge edge : present_inputs(source)) {
    if (!cuts_.contains(edge)) nodes.push_back(edge.node);
  }
  return nodes;
}

void Evaluation::order_nodes() {
  enum class State : uint8_t { New, Open, Done };
  std::vector<State> states(network_.nodes.size());
  // Each entry is a node, and whether its prerequisites are done.
  std::vector<std::pair<int64_t, bool>> stack;
  for (const Edge output : std::views::reverse(outputs_)) {
    if (!cuts_.contains(output)) stack.emplace_back(output.node, false);
  }
  while (!stack.empty()) {
    const auto [node, is_ready] = stack.back();
    stack.pop_back();
    if (is_ready) {
      states[node] = State::Done;
      order_.push_back(node);
    }
    if (states[node] == State::Done) continue;
    require(states[node] == State::New, "the graph has a cycle, through {}",
            in_quotes(network_.nodes[node].name));
    states[node] = State::Open;
    stack.emplace_back(node, true);
    const Ints before = prerequisites_of(node);
    for (const int64_t next : std::views::reverse(before)) stack.emplace_back(next, false);
  }
}

bool Evaluation::is_dead(Edge edge) const {
  const Outcome& outcome = outcomes_[edge.node];
  return !cuts_.contains(edge) && (outcome.is_dead || outcome.dead_output == edge.output);
}

Evaluation::Guards Evaluation::guards_of(Edge edge) const {
  if (cuts_.contains(edge)) return {};
  const Outcome& outcome = outcomes_[edge.node];
  Guards guards = outcome.guards;
  if (outcome.condition) guards[*outcome.condition] = edge.output == 1;
  return guards;
}

Formula Evaluation::holds(const Guards& guards, Builder& builder) {
  Formula all = 1;
  for (const auto& [condition, wanted] : guards)
    all = min(all, wanted ? builder.condition(condition) : 1 - builder.condition(condition));
  return all;
}

Value Evaluation::value_of(Edge edge) const {
  const std::string name = in_quotes(network_.name_of(edge));
  if (const auto cut = cuts_.find(edge); cut != cuts_.end()) {
    const std::optional<Value> value = cut->second;
    if (!value) fail("{} is not an input", name);
    return *value;
  }
  require(!is_dead(edge), "{} is in a branch that is never taken", name);
  const Outcome& outcome = outcomes_[edge.node];
  if (outcome.error) throw UserError(*outcome.error);
  require(edge.output < std::ssize(outcome.values), "{}, an output of {}, is not supported", name,
          printable(network_[edge].op));
  return outcome.values[edge.output];
}

/// That of the first input that is alive and has no value.
std::shared_ptr<const UserError> Evaluation::error_of(const SourceNode& node) const {
  for (const Edge edge : present_inputs(node)) {
    if (!cuts_.contains(edge) && !is_dead(edge) && outcomes_[edge.node].error)
      return outcomes_[edge.node].error;
  }
  return nullptr;
}

Values Evaluation::import(const SourceNode& node, Builder& builder, std::optional<Value> random) {
  const bool is_lite = network_.is_lite && !node.is_flex;
  require(operators_of(is_lite).contains(node.op), "it is not supported");
  std::vector<std::optional<Value>> inputs;
  for (const std::optional<Edge>& edge : node.inputs) {
    inputs.emplace_back();
    if (!edge) continue;
    const bool is_random = random && !cuts_.contains(*edge) && outcomes_[edge->node].bounds;
    inputs.back() = is_random ? random : value_of(*edge);
  }
  const std::optional<DType> short_type =
      widen_short_floats(node, inputs, builder, traces_.short_floats);
  Node view(node, is_lite, inputs, builder, traces_,
            [&](const Function& function, const Values& arguments) {
              return import_call(function, arguments, builder, traces_.dropped_checks);
            });
  Values results;
  if (has_complex_numbers(network_, node)) {
    results = import_on_complex_numbers(view);
  } else {
    results =
        is_lite ? import_lite_node(network_, node, view, std::move(inputs)) : import_node(view);
  }
  view.check_all_read();
  for (Value& result : results)
    result = short_type ? traces_.short_floats.narrow(builder, result, *short_type) : result;
  return results;
}

void Evaluation::evaluate_switch(const SourceNode& node, Outcome& outcome, Builder& builder) const {
  const std::vector<Edge> inputs = present_inputs(node);
  require(inputs.size() == 2, "expected a value and a condition");
  const Value condition = builder.cast(builder.reshape(value_of(inputs[1]), {}), DType::Bool);
  if (const std::optional<Tensor> known = builder.constant_value(condition)) {
    outcome.dead_output = known->integers()[0] != 0 ? 0 : 1;
  } else {
    outcome.condition = condition;
    // A branch is skipped only if its condition is known before it.
    builder.condition(condition);
  }
  outcome.error = error_of(node);
  if (!outcome.error) outcome.values.assign(2, value_of(inputs[0]));
}

void Evaluation::evaluate_merge(const SourceNode& node, Outcome& outcome, Builder& builder) const {
  std::vector<Edge> alive = present_inputs(node);
  std::erase_if(alive, [&](Edge edge) { return is_dead(edge); });
  outcome.guards = guards_of(alive[0]);
  if (alive.size() == 1) {
    outcome.values = {value_of(alive[0])};
    return;
  }
  const Guards others = guards_of(alive[1]);
  const auto deciding = std::ranges::find_if(outcome.guards, [&](const auto& guard) {
    return others.contains(guard.first) && others.at(guard.first) != guard.second;
  });
  require(alive.size() == 2 && deciding != outcome.guards.end(),
          "nncc cannot tell which of its inputs it takes");
  const Value yes = value_of(alive[deciding->second ? 0 : 1]);
  const Value no = value_of(alive[deciding->second ? 1 : 0]);
  outcome.values = {compose::choose(builder, builder.condition(deciding->first), yes, no)};
  outcome.guards.erase(deciding);
}

/// One on constants and sizes is kept. What it prints need not be importable.
void Evaluation::evaluate_assertion(const SourceNode& node, const Outcome& outcome,
                                    Builder& builder) {
  const std::vector<Edge> inputs = present_inputs(node);
  std::optional<Value> condition;
  try {
    if (!inputs.empty()) condition = builder.reshape(value_of(inputs[0]), {});
  } catch (const UserError&) {
    condition.reset();
  }
  const std::optional<Formulas> known =
      condition ? builder.known_integers(*condition) : std::nullopt;
  if (known == Formulas{1}) return;
  if (known && !outcome.may_be_skipped) {
    builder.check(known->front(), fmt::format("the assertion{} fails", builder.in_source()));
  } else {
    traces_.dropped_checks.insert(node.name);
  }
}

void Evaluation::evaluate_bounds(const SourceNode& node, Outcome& outcome, Builder& builder) {
  const std::vector<Edge> inputs = present_inputs(node);
  if (node.op == "RandomUniform" && !inputs.empty()) {
    const std::optional<Tensor> sizes = builder.constant_value(value_of(inputs[0]));
    if (sizes) Budget::spend_on_list(sizes->count());
    // TensorFlow draws 23 bits.
    constexpr double kHighest = 1 - 0x1p-23;
    const auto filled = [&](double value) {
      return builder.broadcast(builder.constant(Tensor::scalar(DType::Float32, value)),
                               to_shape(sizes.value().integers()));
    };
    if (sizes) outcome.bounds = {filled(0), filled(kHighest)};
    return;
  }
  std::vector<Bounds> random;
  for (const Edge edge : inputs) {
    const std::optional<Bounds>& bounds = outcomes_[edge.node].bounds;
    if (bounds && !cuts_.contains(edge)) random.push_back(*bounds);
  }
  if (random.size() != 1 || !is_monotonic(node)) return;
  const Bounds bounds{import(node, builder, random[0].low)[0],
                      import(node, builder, random[0].high)[0]};
  const std::optional<Tensor> low = builder.constant_value(bounds.low);
  const std::optional<Tensor> high = builder.constant_value(bounds.high);
  if (!low || !high) return;
  if (low->bytes() == high->bytes()) {
    outcome.values = {bounds.low};
    outcome.is_settled = true;
  } else {
    outcome.bounds = bounds;
  }
}

void Evaluation::evaluate(const SourceNode& node, Outcome& outcome, Builder& builder) {
  if (is_switch(node)) {
    // An error in the condition is not this node's own.
    if (node.inputs.size() != 2 || error_of({.inputs = {node.inputs[1]}}) == nullptr)
      return evaluate_switch(node, outcome, builder);
  }
  if (node.op == "Assert") return evaluate_assertion(node, outcome, builder);
  outcome.error = hides_its_inputs(node) ? nullptr : error_of(node);
  if (outcome.error) return;
  evaluate_bounds(node, outcome, builder);
  if (outcome.is_settled) return;
  require(node.obstacle.empty(), "{}", node.obstacle);
  if (node.value) {
    outcome.values = {builder.constant(node.value())};
  } else if (is_merge(node)) {
    evaluate_merge(node, outcome, builder);
  } else {
    outcome.values = import(node, builder);
  }
  check_result_types(node, outcome.values, builder);
}

void Evaluation::run(Builder& builder) {
  for (const int64_t index : order_) {
    const SourceNode& node = network_.nodes[index];
    Outcome& outcome = outcomes_[index];
    std::vector<Edge> sources = hides_its_inputs(node) ? std::vector<Edge>() : present_inputs(node);
    const auto dead = [&](Edge edge) { return is_dead(edge); };
    if (is_merge(node)) {
      outcome.is_dead = std::ranges::all_of(sources, dead);
    } else {
      // No Switch has an output -1, so only a node that is dead as a whole counts here.
      for (const int64_t before : node.after) sources.push_back({before, -1});
      outcome.is_dead = std::ranges::any_of(sources, dead);
      for (const Edge edge : sources)
        outcome.guards.merge(edge.output < 0 ? Guards(outcomes_[edge.node].guards)
                                             : guards_of(edge));
    }
    if (outcome.is_dead) continue;
    outcome.may_be_skipped = std::ranges::any_of(sources, [&](Edge edge) {
      const Outcome& before = outcomes_[edge.node];
      const bool is_undecided =
          is_switch(network_[edge]) && !before.condition && !before.dead_output;
      return !cuts_.contains(edge) && (before.may_be_skipped || is_undecided);
    });
    builder.set_sources(node.is_synthetic ? std::vector<std::string>() : std::vector{node.name});
    try {
      const compose::Guard guard(builder, holds(outcome.guards, builder));
      in_context(fmt::format("node {} ({})", in_quotes(node.name), printable(node.op)),
                 [&] { evaluate(node, outcome, builder); });
    } catch (const UserError& error) {
      if (!outcome.error) outcome.error = std::make_shared<UserError>(error);
    }
  }
}

std::vector<Edge> Evaluation::needed() const {
  std::vector<Edge> found;
  std::set<Edge> seen;
  for (std::deque<Edge> pending(outputs_.begin(), outputs_.end()); !pending.empty();
       pending.pop_front()) {
    const Edge edge = pending.front();
    if (is_dead(edge) || !seen.insert(edge).second) continue;
    found.push_back(edge);
    const SourceNode& node = network_[edge];
    const Outcome& outcome = outcomes_[edge.node];
    if (cuts_.contains(edge) || hides_its_inputs(node)) continue;
    for (const Edge input : present_inputs(node)) {
      // Bounds that have met need nothing of what was random.
      if (!outcome.is_settled || !outcomes_[input.node].bounds) pending.push_back(input);
    }
    // A branch may be tied to its condition by control edges alone.
    for (const int64_t before : node.after) {
      const std::vector<Edge> sources = present_inputs(network_.nodes[before]);
      const bool is_pivot = sources.size() == 1 && is_switch(network_[sources[0]]);
      if (is_pivot && !outcomes_[sources[0].node].dead_output) pending.push_back(sources[0]);
    }
  }
  return found;
}

std::vector<Edge> Evaluation::computed() const {
  std::vector<Edge> edges = needed();
  std::erase_if(edges, [&](Edge edge) { return cuts_.contains(edge); });
  return edges;
}

void Evaluation::check_assertions() const {
  for (const int64_t node : order_) {
    if (network_.nodes[node].op == "Assert" && outcomes_[node].error)
      throw UserError(*outcomes_[node].error);
  }
}

Ints Evaluation::assignments() const {
  Ints nodes = order_;
  std::erase_if(nodes, [&](int64_t index) {
    const SourceNode& node = network_.nodes[index];
    return !is_assignment(node) || node.inputs.empty() || !node.inputs[0] ||
           outcomes_[index].is_dead;
  });
  return nodes;
}

}  // namespace nncc::tensorflow
