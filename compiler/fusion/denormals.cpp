#include "compiler/fusion/denormals.h"

#include <algorithm>
#include <cmath>

#include "compiler/fusion/needs_kernel.h"

namespace nncc {
namespace {

using enum ScalarOp;

/// In a sum with a number from here on, a denormal is lost to rounding.
constexpr double kTiny = 0x1p-100;
/// Times a number up to here, a denormal is still negligible.
constexpr double kHuge = 0x1p60;

bool is_tiny(double x) { return x != 0 && std::abs(x) < kTiny; }

class Analysis {
 public:
  Analysis(const Graph& graph, const Uses& uses) : graph_(graph), uses_(uses) {}

  std::vector<bool> run() const {
    std::vector<bool> needs(graph_.size());
    for (Value value{graph_.size() - 1}; value.id >= 0; --value.id) {
      const Node& node = graph_[value];
      if (needs_kernel(node) && !is_pointwise(node.op)) continue;
      // So far, this says whether its own result is magnified.
      const Values shown = needs[value.id] ? node.inputs : magnified_operands(value);
      for (const Value operand : shown) {
        if (can_be_denormal(operand)) needs[value.id] = needs[operand.id] = true;
      }
      if (has_scalar(node, is_tiny)) needs[value.id] = true;
    }
    return needs;
  }

 private:
  using Test = bool (*)(double);

  bool is_constant_with(Value value, Test test) const {
    const Tensor* constant = graph_.constant(value);
    return constant != nullptr && std::ranges::any_of(constant->reals(), test);
  }

  bool is_scalar_with(Value value, Test test) const {
    return element_count(graph_[value].type.shape) == 1 && is_constant_with(value, test);
  }

  bool has_scalar(const Node& node, Test test) const {
    return std::ranges::any_of(node.inputs, [&](Value x) { return is_scalar_with(x, test); });
  }

  bool can_be_denormal(Value value) const {
    const Node& node = graph_[value];
    // No CPU flushes those of float16, and as float32 they are normal.
    if (!is_float(node.type.dtype) || node.as<op::Sizes>() != nullptr ||
        node.as<op::Widen>() != nullptr || node.as<op::Narrow>() != nullptr)
      return false;
    if (graph_.constant(value) != nullptr) return is_constant_with(value, is_tiny);
    if (node.as<op::Cast>() != nullptr) return is_float(graph_[node.inputs[0]].type.dtype);
    if (node.as<op::Reshape>() != nullptr || node.as<op::Broadcast>() != nullptr)
      return can_be_denormal(node.inputs[0]);
    if (node.applies(Add) || node.applies(Subtract))
      return !has_scalar(node, [](double x) { return std::abs(x) >= kTiny; });
    if (node.applies(Max)) return !has_scalar(node, [](double x) { return x >= kTiny; });
    return !node.applies(Sqrt);
  }

  /// As in a leaky ReLU or an ELU, whose two branches meet at 0.
  bool only_picks_a_slope(Value comparison) const {
    const std::optional<Value> reader = uses_.only_consumer(comparison);
    if (!reader || !graph_[*reader].applies(Select)) return false;
    const Values& branches = graph_[*reader].inputs;
    const auto is_slope = [&](Value plain, Value scaled) {
      return std::ranges::count(graph_[comparison].inputs, plain) > 0 &&
             (graph_[scaled].applies(Multiply) || graph_[scaled].applies(Expm1));
    };
    return is_slope(branches[1], branches[2]) || is_slope(branches[2], branches[1]);
  }

  /// Those in which a denormal gives a result far from that of 0.
  Values magnified_operands(Value value) const {
    const Node& node = graph_[value];
    const Values& operands = node.inputs;
    const auto all_if = [&](bool condition) { return condition ? operands : Values(); };
    if (node.as<op::Cast>() != nullptr) return all_if(node.type.dtype == DType::Bool);
    const auto* elementwise = node.as<op::Elementwise>();
    if (elementwise == nullptr || !is_float(graph_[operands[0]].type.dtype)) return {};
    switch (elementwise->op) {
      case Log:
      case Sqrt:
      case Floor:
      case Ceil:
      case Remainder:
        return operands;
      case Power:
        return all_if(!is_scalar_with(operands[1], [](double y) { return y >= 1; }));
      case Multiply:
        return all_if(std::ranges::any_of(operands, [&](Value factor) {
          return is_constant_with(factor, [](double x) { return std::abs(x) > kHuge; });
        }));
      case Divide:
        if (graph_.constant(operands[1]) == nullptr) return {operands[1]};
        return all_if(
            is_constant_with(operands[1], [](double y) { return std::abs(y) < 1 / kHuge; }));
      case Equal:
      case Less:
      case LessEqual:
        return all_if(operands[0] != operands[1] && !only_picks_a_slope(value) &&
                      !has_scalar(node, [](double x) { return !(std::abs(x) < kTiny); }));
      default:
        return {};
    }
  }

  const Graph& graph_;
  const Uses& uses_;
};

}  // namespace

bool flushes_denormals(const Op& anchor) {
  return std::holds_alternative<op::MatMul>(anchor) ||
         std::holds_alternative<op::BlockMatMul>(anchor) ||
         std::holds_alternative<op::Conv>(anchor) ||
         std::holds_alternative<op::TransposedConv>(anchor);
}

std::vector<bool> which_need_denormals(const Graph& graph, const Uses& uses) {
  return Analysis(graph, uses).run();
}

}  // namespace nncc
