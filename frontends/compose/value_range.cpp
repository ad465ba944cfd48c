#include "frontends/compose/value_range.h"

#include <algorithm>
#include <cmath>

namespace nncc::compose {
namespace {

/// A running sum takes three nodes for each doubling of its length.
constexpr int kDeepest = 128;

ValueRange around(std::initializer_list<double> values) {
  if (std::ranges::any_of(values, [](double x) { return std::isnan(x); })) return {};
  return {std::min(values), std::max(values)};
}

ValueRange either(ValueRange a, ValueRange b) {
  return around({a.lowest, a.highest, b.lowest, b.highest});
}

ValueRange product_of(ValueRange a, ValueRange b) {
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  return around({times(a.lowest, b.lowest), times(a.lowest, b.highest), times(a.highest, b.lowest),
                 times(a.highest, b.highest)});
}

ValueRange range_of(const Formula& x) {
  return {static_cast<double>(x.lowest()), static_cast<double>(x.highest())};
}

class Ranges {
 public:
  explicit Ranges(const Builder& builder) : builder_(builder) {}

  ValueRange of(Value x, int depth) {
    if (depth > kDeepest) return {};
    if (!known_.contains(x)) {
      const ValueRange found = compute(builder_.node(x), depth + 1);
      known_[x] = is_float(builder_.dtype(x))
                      ? around({found.lowest, found.highest})
                      : around({std::trunc(found.lowest), std::trunc(found.highest)});
    }
    return known_.at(x);
  }

 private:
  ValueRange of_arithmetic(ScalarOp op, const Node& node, int depth) {
    using enum ScalarOp;
    const ValueRange a = of(node.inputs[op == Select ? 1 : 0], depth);
    const ValueRange b = of(node.inputs.back(), depth);
    switch (op) {
      case Abs:
        return {0, std::max(-a.lowest, a.highest)};
      case Exp:
      case Softplus:
        return {.lowest = 0};
      case Sigmoid:
        return {0, 1};
      case Negate:
        return {-a.highest, -a.lowest};
      case Floor:
        return {std::floor(a.lowest), std::floor(a.highest)};
      case Round:
        return {std::floor(a.lowest), std::ceil(a.highest)};
      case Ceil:
        return {std::ceil(a.lowest), std::ceil(a.highest)};
      case Max:
        return {std::max(a.lowest, b.lowest), std::max(a.highest, b.highest)};
      case Min:
        return {std::min(a.lowest, b.lowest), std::min(a.highest, b.highest)};
      case Select:
        return either(a, b);
      case Add:
        return {a.lowest + b.lowest, a.highest + b.highest};
      case Subtract:
        return {a.lowest - b.highest, a.highest - b.lowest};
      case Multiply:
        return product_of(a, b);
      case Divide:
        return b.lowest > 0 ? around({a.lowest / b.lowest, a.lowest / b.highest,
                                      a.highest / b.lowest, a.highest / b.highest})
                            : ValueRange();
      default:
        return {};
    }
  }

  ValueRange compute(const Node& node, int depth) {
    if (node.type.dtype == DType::Bool) return {0, 1};
    if (const auto* constant = node.as<op::Constant>()) {
      if (constant->value.count() == 0 || !is_small_constant(constant->value)) return {};
      const auto [least, most] = std::ranges::minmax(constant->value.reals());
      return {least, most};
    }
    if (const auto* sizes = node.as<op::Sizes>()) {
      ValueRange all = range_of(sizes->numerators.at(0));
      for (const Formula& each : sizes->numerators) all = either(all, range_of(each));
      const auto denominator = static_cast<double>(sizes->denominator);
      return {all.lowest / denominator, all.highest / denominator};
    }
    if (const auto* elementwise = node.as<op::Elementwise>())
      return of_arithmetic(elementwise->op, node, depth);
    if (const auto* reduce = node.as<op::Reduce>()) {
      const Dim terms = element_count(permuted(builder_.shape(node.inputs[0]), reduce->axes));
      const ValueRange each = of(node.inputs[0], depth);
      if (reduce->combine == ScalarOp::Add) return product_of(each, range_of(terms));
      return reduce->combine != ScalarOp::Multiply && terms.lowest() > 0 ? each : ValueRange();
    }
    if (node.as<op::Concat>() != nullptr || node.as<op::Pad>() != nullptr) {
      ValueRange all = of(node.inputs[0], depth);
      for (const Value part : node.inputs) all = either(all, of(part, depth));
      return all;
    }
    const bool picks = node.as<op::Reshape>() != nullptr || node.as<op::Transpose>() != nullptr ||
                       node.as<op::Slice>() != nullptr || node.as<op::Broadcast>() != nullptr ||
                       node.as<op::Gather>() != nullptr || node.as<op::Expect>() != nullptr ||
                       node.as<op::Cast>() != nullptr;
    return picks ? of(node.inputs[0], depth) : ValueRange();
  }

  const Builder& builder_;
  std::map<Value, ValueRange> known_;
};

/// Empty unless all are small, and start from sizes and constants.
std::map<Value, Node> nodes_behind(const Builder& builder, Value x) {
  constexpr size_t kMostNodes = 64;
  std::map<Value, Node> nodes;
  for (Values waiting = {x}; !waiting.empty();) {
    const Value value = waiting.back();
    waiting.pop_back();
    if (nodes.contains(value)) continue;
    const Node& node = nodes[value] = builder.node(value);
    const bool is_plain = is_pointwise(node.op) || node.as<op::Sizes>() != nullptr ||
                          node.as<op::Constant>() != nullptr || node.as<op::Reshape>() != nullptr ||
                          node.as<op::Concat>() != nullptr || node.as<op::Slice>() != nullptr ||
                          node.as<op::Reduce>() != nullptr || node.as<op::Gather>() != nullptr;
    if (!is_plain || !node.type.is_fixed() || product(node.type.sizes()) > 2 * kMaxRank ||
        nodes.size() > kMostNodes)
      return {};
    waiting.insert(waiting.end(), node.inputs.begin(), node.inputs.end());
  }
  return nodes;
}

std::optional<Tensor> evaluated_at(const std::map<Value, Node>& nodes, const SymbolValues& sizes) {
  Builder folder;
  std::map<Value, Value> copies;
  for (auto [value, node] : nodes) {
    if (auto* own = std::get_if<op::Sizes>(&node.op)) {
      std::vector<double> numbers;
      for (const Formula& each : own->numerators)
        numbers.push_back(static_cast<double>(each.evaluate(sizes)) /
                          static_cast<double>(own->denominator));
      node.op = op::Constant{Tensor::of_reals(node.type.dtype, node.type.sizes(), numbers)};
    }
    for (Value& input : node.inputs) input = copies.at(input);
    copies[value] = folder.add(node.op, node.inputs);
  }
  return folder.constant_value(copies.rbegin()->second);
}

}  // namespace

ValueRange value_range(const Builder& builder, Value x) { return Ranges(builder).of(x, 0); }

std::optional<ValueRange> sampled_range(const Builder& builder, Value x) {
  constexpr int64_t kSteps = 4;
  constexpr size_t kMostSymbols = 4;
  const std::map<Value, Node> nodes = nodes_behind(builder, x);
  Symbols symbols;
  for (const auto& [value, node] : nodes) {
    if (const auto* sizes = node.as<op::Sizes>()) {
      for (const Formula& each : sizes->numerators) each.collect_symbols(symbols);
    }
  }
  if (symbols.empty() || symbols.size() > kMostSymbols) return std::nullopt;
  std::vector<SymbolValues> grid(1);
  for (const auto& [name, symbol] : symbols) {
    for (SymbolValues point : std::exchange(grid, {})) {
      for (int64_t step = 0; step <= kSteps; ++step) {
        point[name] = symbol.lowest + (symbol.highest - symbol.lowest) * step / kSteps;
        grid.push_back(point);
      }
    }
  }
  std::optional<ValueRange> all;
  for (const SymbolValues& point : grid) {
    const std::optional<Tensor> found = evaluated_at(nodes, point);
    if (!found) return std::nullopt;
    const ValueRange own = around({found->reals().at(0)});
    all = either(all.value_or(own), own);
  }
  // Between the samples, a quotient that should be whole may come out just above that.
  if (all && std::ranges::any_of(
                 nodes, [](const auto& entry) { return entry.second.applies(ScalarOp::Ceil); }))
    all->highest += 1;
  return all;
}

}  // namespace nncc::compose
