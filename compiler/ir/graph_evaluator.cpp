#include "compiler/ir/graph_evaluator.h"

#include <algorithm>

#include "support/text.h"

namespace nncc {
namespace {

void enforce(const Requirement& requirement, const SymbolValues& values) {
  if (!requirement.holds_at(values)) fail("{}", requirement.message_at(values));
}

}  // namespace

SymbolValues symbol_values_of(std::span<const op::Input> declared, std::span<const Tensor> inputs) {
  ensure(inputs.size() == declared.size(), "wrong number of inputs");
  SymbolValues values;
  const auto check = [&](size_t i, bool condition) {
    require(condition, "input {} is {}, but the data is {}", in_quotes(declared[i].name),
            to_string(declared[i].type), to_string(inputs[i].type()));
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = declared[i].type.shape;
    check(i, shape.size() == inputs[i].sizes().size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t size = inputs[i].sizes()[axis];
      check(i, size >= shape[axis].lowest() && size <= shape[axis].highest());
      if (const std::optional<Symbol> symbol = shape[axis].as_symbol())
        values.emplace(symbol->name, size);
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorType wanted = declared[i].type.at(values);
    require(wanted == inputs[i].type(), "input {} must be {}{}, but the data is {}",
            in_quotes(declared[i].name), to_string(wanted),
            declared[i].type.is_fixed() ? "" : " to fit the others", to_string(inputs[i].type()));
  }
  return values;
}

GraphEvaluator::GraphEvaluator(const Graph& graph, std::span<const Tensor> inputs)
    : graph_(graph),
      regions_(graph),
      unread_inputs_(inputs),
      symbols_(symbol_values_of(graph.inputs(), inputs)),
      values_(graph.size()) {
  for (const Check& check : graph.checks) checks_.emplace(check.condition, check.message);
}

Tensor& GraphEvaluator::value(Value value) {
  const Values& outermost = regions_.body_of(std::nullopt);
  while (done_ < outermost.size() && outermost[done_] <= value) run(outermost[done_++]);
  return values_[value.id];
}

void GraphEvaluator::run(Value value) {
  const Node& node = graph_[value];
  const auto holds = [&](const Scope& scope) { return scope.when.evaluate(symbols_) != 0; };
  if (node.as<op::Input>() != nullptr) {
    values_[value.id] = unread_inputs_.front();
    unread_inputs_ = unread_inputs_.subspan(1);
  } else if (!std::ranges::all_of(regions_.place_of(value), holds)) {
    return;
  } else if (node.as<op::EndLoop>() != nullptr) {
    run_loop(value);
  } else if (const auto* measure = node.as<op::Measure>()) {
    const int64_t measured = values_[node.inputs[0].id].integers()[0];
    const int64_t nearest = std::clamp(measured, measure->symbol.lowest, measure->symbol.highest);
    if (nearest != measured) fail("{}", Requirement{measured, 0, measure->message}.message_at({}));
    symbols_[measure->symbol.name] = measured;
  } else if (node.as<op::Loop>() == nullptr && node.as<op::Carried>() == nullptr) {
    values_[value.id] = compute(node);
    ensure(values_[value.id].type() == node.type.at(symbols_),
           "a value does not have its node's type");
  }
  const auto check = checks_.find(value);
  if (check != checks_.end()) require(values_[value.id].integers()[0] != 0, "{}", check->second);
}

Tensor GraphEvaluator::compute(const Node& node) {
  if (const auto* choose = node.as<op::Choose>())
    return values_[node.inputs[choose->when.evaluate(symbols_) != 0 ? 0 : 1].id];
  if (const auto* result = node.as<op::LoopResult>()) return loop_result(node, result->index);
  for (const Requirement& requirement : requirements_of(node.op, graph_.types_of(node.inputs)))
    enforce(requirement, symbols_);
  std::vector<Tensor> operands;
  for (const Value input : node.inputs) operands.push_back(values_[input.id]);
  return evaluate(node.op, operands, symbols_);
}

void GraphEvaluator::run_loop(Value end) {
  const Node& node = graph_[end];
  const op::Loop& loop = *graph_[node.inputs[0]].as<op::Loop>();
  const int64_t count = node.as<op::EndLoop>()->carried;
  const auto carried = std::span(node.inputs).subspan(1, count);
  const auto next = std::span(node.inputs).subspan(1 + count, count);
  const auto stacked = std::span(node.inputs).subspan(1 + 2 * count);
  std::vector<Tensor> current;
  for (const Value value : carried)
    current.push_back(value == node.inputs[0] ? Tensor() : values_[graph_[value].inputs[1].id]);
  std::vector<std::string> stacks(stacked.size());
  for (int64_t iteration = 0; iteration < loop.count.evaluate(symbols_); ++iteration) {
    symbols_[loop.symbol.name] = iteration;
    for (int64_t i = 0; i < count; ++i) values_[carried[i].id] = current[i];
    if (!run_iteration(node)) break;
    for (int64_t i = 0; i < count; ++i) current[i] = values_[next[i].id];
    for (size_t i = 0; i < stacked.size(); ++i) stacks[i] += values_[stacked[i].id].bytes();
  }
  loops_[end] = {std::move(current), std::move(stacks)};
}

bool GraphEvaluator::run_iteration(const Node& end) {
  const Formula& when = end.as<op::EndLoop>()->when;
  const Values& body = regions_.body_of(end.inputs[0]);
  const auto rest = std::ranges::upper_bound(body, regions_.last_definition(when));
  std::for_each(body.begin(), rest, [&](Value value) { run(value); });
  if (when.evaluate(symbols_) == 0) return false;
  std::for_each(rest, body.end(), [&](Value value) { run(value); });
  return true;
}

Tensor GraphEvaluator::loop_result(const Node& node, int64_t index) const {
  const auto& [last, stacks] = loops_.at(node.inputs[0]);
  if (index < std::ssize(last)) return last[index];
  const TensorType type = node.type.at(symbols_);
  std::string bytes = stacks[index - last.size()];
  bytes.resize(type.bytes());
  return {type.dtype, type.sizes(), std::move(bytes)};
}

std::vector<Tensor> evaluate_outputs(const Graph& graph, std::span<const Tensor> inputs) {
  GraphEvaluator evaluator(graph, inputs);
  evaluator.value({graph.size() - 1});
  std::vector<Tensor> outputs;
  for (const Output& output : graph.outputs) outputs.push_back(evaluator.value(output.value));
  return outputs;
}

}  // namespace nncc
