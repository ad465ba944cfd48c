#include "compiler/ir/regions.h"

#include <algorithm>
#include <set>

#include "support/maps.h"
#include "support/text.h"

namespace nncc {
namespace {

void check_loop(const Graph& graph, const Node& end, const op::EndLoop& attributes) {
  const Value loop = end.inputs[0];
  require(graph[loop].as<op::Loop>() != nullptr, "an end_loop has no loop");
  for (int64_t i = 0; i < attributes.carried; ++i) {
    const Node& carried = graph[end.inputs[1 + i]];
    const TensorType& next = graph[end.inputs[attributes.operand_of(i)]].type;
    require(end.inputs[1 + i] == loop ||
                (carried.as<op::Carried>() != nullptr && carried.as<op::Carried>()->index == i &&
                 carried.inputs[0] == loop && carried.type.dtype == next.dtype),
            "an end_loop does not fit what its loop carries");
  }
}

void check_result(const Graph& graph, const Node& result, int64_t index) {
  const Node& end = graph[result.inputs[0]];
  const auto* attributes = end.as<op::EndLoop>();
  require(attributes != nullptr && index >= 0 && index < std::ssize(end.inputs) &&
              attributes->operand_of(index) < std::ssize(end.inputs),
          "a loop has no result {}", index);
  TensorType given = graph[end.inputs[attributes->operand_of(index)]].type;
  given.shape.insert(given.shape.begin(), graph[end.inputs[0]].as<op::Loop>()->count);
  require(index < attributes->carried ? given.dtype == result.type.dtype : given == result.type,
          "result {} of a loop is no {}", index, to_string(result.type));
}

void check_state(const Graph& graph, const Output& output, const std::string& name) {
  const std::vector<op::Input> inputs = graph.inputs();
  const auto input = std::ranges::find(inputs, name, &op::Input::name);
  require(input != inputs.end(), "there is no input {}", in_quotes(name));
  require(std::ranges::count(graph.outputs, name, &Output::feeds) == 1,
          "two outputs cannot become input {}", in_quotes(name));
  const auto can_become = [](const Dim& next, const Dim& size) {
    return next == size || size.as_symbol();
  };
  const TensorType& type = graph[output.value].type;
  require(type.dtype == input->type.dtype &&
              std::ranges::equal(type.shape, input->type.shape, can_become),
          "output {} is {}, and cannot become input {}, which is {}", in_quotes(output.name),
          to_string(type), in_quotes(name), to_string(input->type));
}

}  // namespace

Dependence::Dependence(const Graph& graph) : loops_(graph.size()) {
  for (Value value{0}; value.id < graph.size(); ++value.id) {
    const Node& node = graph[value];
    std::set<Value> loops;
    for (const Values& sources : {node.inputs, symbols_read_by(node)}) {
      for (const Value source : sources) {
        loops.insert(loops_of(source).begin(), loops_of(source).end());
        if (graph[source].as<op::Loop>() != nullptr) loops.insert(source);
      }
    }
    if (node.as<op::EndLoop>() != nullptr) loops.erase(node.inputs[0]);
    loops_[value.id] = {loops.begin(), loops.end()};
    if (const Symbol* symbol = defined_symbol(node.op))
      require(definitions_.emplace(symbol->name, value).second, "{} is defined twice",
              symbol->name);
  }
}

Values Dependence::symbols_read_by(const Node& node) const {
  Values definers;
  for (const auto& [name, symbol] : symbols_of(node.op)) {
    if (!symbol.is_generated()) continue;
    require(definitions_.contains(name), "{} is not defined", name);
    definers.push_back(definitions_.at(name));
  }
  return definers;
}

Value Dependence::last_definition(const Symbols& symbols) const {
  Value last;
  for (const auto& [name, symbol] : symbols) {
    if (symbol.is_generated()) last = std::max(last, definitions_.at(name));
  }
  return last;
}

Value Dependence::last_definition(const Formula& formula) const {
  Symbols symbols;
  formula.collect_symbols(symbols);
  return last_definition(symbols);
}

Regions::Regions(const Graph& graph)
    : Dependence(graph), places_(graph.size()), is_used_(graph.size()) {
  std::vector<bool> is_check(graph.size());
  for (const Check& check : graph.checks) is_check[check.condition.id] = true;
  for (const Output& output : graph.outputs) note_use(output.value, {});
  for (Value value{graph.size() - 1}; value.id >= 0; --value.id) {
    const Values& loops = loops_of(value);
    if (is_check[value.id])
      note_use(value, loops.empty() ? Place() : inside(place_of(loops.back()), {loops.back()}));
    // A Loop is where its EndLoop is.
    if (graph[value].as<op::Loop>() == nullptr) hoist(value, places_[value.id]);
    note_uses_by(value, graph[value]);
  }
  for (Value value{0}; value.id < graph.size(); ++value.id) {
    std::optional<Value> innermost;
    for (const Scope& scope : place_of(value)) innermost = scope.loop ? scope.loop : innermost;
    bodies_[innermost].push_back(value);
  }
}

const Values& Regions::body_of(std::optional<Value> loop) const {
  return find_or_empty(bodies_, loop);
}

void Regions::note_use(Value value, const Place& place) {
  Place& common = places_[value.id];
  if (!is_used_[value.id]) common = place;
  common.erase(std::ranges::mismatch(common, place).in1, common.end());
  is_used_[value.id] = true;
}

void Regions::note_uses_by(Value value, const Node& node) {
  const Place own = place_of(value);
  const Place usual = node.as<op::EndLoop>() != nullptr ? inside(own, {node.inputs[0]}) : own;
  for (const Value definer : symbols_read_by(node)) note_use(definer, usual);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    Place place = usual;
    if (const auto* choose = node.as<op::Choose>())
      place.push_back({.when = i == 0 ? choose->when : 1 - choose->when});
    if (node.as<op::EndLoop>() != nullptr && i == 0) place = own;
    if (node.as<op::Carried>() != nullptr) place = place_of(node.inputs[0]);
    note_use(node.inputs[i], place);
  }
}

/// Takes a node out of the inner loops that it does not depend on, and from under conditions that
/// are known only after it.
void Regions::hoist(Value value, Place& place) const {
  auto needed = place.begin();
  for (const Value loop : loops_of(value)) {
    const auto scope = std::ranges::find(place, loop, &Scope::loop);
    require(scope != place.end(), "a value of one iteration is used outside its loop");
    needed = std::max(needed, scope + 1);
  }
  place.erase(std::find_if(needed, place.end(),
                           [&](const Scope& scope) {
                             return scope.loop || last_definition(scope.when) >= value;
                           }),
              place.end());
}

void check_structure(const Graph& graph) {
  Symbols given;
  for (const op::Input& input : graph.inputs()) {
    for (const Dim& size : input.type.shape) {
      if (size.as_symbol()) size.collect_symbols(given);
    }
  }
  for (const Node& node : graph.nodes) {
    if (const Symbol* symbol = defined_symbol(node.op)) given.emplace(symbol->name, *symbol);
    for (const auto& [name, symbol] : symbols_of(node.op)) {
      require(given.contains(name) && Formula::of(given.at(name)) == Formula::of(symbol),
              "no input has the size {}", Formula::of(symbol));
    }
    if (const auto* end = node.as<op::EndLoop>()) check_loop(graph, node, *end);
    if (const auto* result = node.as<op::LoopResult>()) check_result(graph, node, result->index);
  }
  for (const Output& output : graph.outputs) {
    if (output.feeds) check_state(graph, output, *output.feeds);
  }
  const Regions regions(graph);
}

}  // namespace nncc
