#include "frontends/compose/least_value.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace nncc::compose {
namespace {

constexpr double kUnknown = -std::numeric_limits<double>::infinity();
/// A running sum takes three nodes for each doubling of its length.
constexpr int kDeepest = 128;

class Bounds {
 public:
  explicit Bounds(const Builder& builder) : builder_(builder) {}

  double least(Value x, int depth) {
    if (depth > kDeepest) return kUnknown;
    if (!known_.contains(x)) {
      const double found = compute(builder_.node(x), depth + 1);
      known_[x] = std::isnan(found) ? kUnknown : found;
    }
    return known_.at(x);
  }

 private:
  std::optional<double> number(Value x) const {
    const std::optional<Tensor> known = builder_.constant_value(x);
    return known && known->count() == 1 ? std::optional(known->reals()[0]) : std::nullopt;
  }

  double of_arithmetic(ScalarOp op, const Node& node, int depth) {
    using enum ScalarOp;
    const auto of = [&](size_t operand) { return least(node.inputs[operand], depth); };
    const std::optional<double> right = number(node.inputs.back());
    switch (op) {
      case Abs:
      case Exp:
      case Sigmoid:
      case Softplus:
        return 0;
      case Floor:
      case Round:
        return std::floor(of(0));
      case Ceil:
        return std::ceil(of(0));
      case Max:
        return std::max(of(0), of(1));
      case Min:
        return std::min(of(0), of(1));
      case Select:
        return std::min(of(1), of(2));
      case Add:
        return of(0) + of(1);
      case Subtract:
        return right ? of(0) - *right : kUnknown;
      case Multiply:
        return of(0) >= 0 && of(1) >= 0 ? of(0) * of(1) : kUnknown;
      case Divide:
        if (!right || *right <= 0) return kUnknown;
        return is_float(node.type.dtype) ? of(0) / *right : std::trunc(of(0) / *right);
      default:
        return kUnknown;
    }
  }

  double compute(const Node& node, int depth) {
    const auto of = [&](Value operand) { return least(operand, depth); };
    if (node.type.dtype == DType::Bool) return 0;
    if (const auto* constant = node.as<op::Constant>()) {
      const bool is_short = constant->value.count() > 0 && is_small_constant(constant->value);
      return is_short ? std::ranges::min(constant->value.reals()) : kUnknown;
    }
    if (const auto* sizes = node.as<op::Sizes>()) {
      return static_cast<double>(
                 std::ranges::min(sizes->numerators, {}, &Formula::lowest).lowest()) /
             static_cast<double>(sizes->denominator);
    }
    if (const auto* elementwise = node.as<op::Elementwise>())
      return of_arithmetic(elementwise->op, node, depth);
    if (node.as<op::Cast>() != nullptr)
      return is_float(node.type.dtype) ? of(node.inputs[0]) : std::trunc(of(node.inputs[0]));
    if (const auto* reduce = node.as<op::Reduce>()) {
      const auto terms = static_cast<double>(
          element_count(permuted(builder_.shape(node.inputs[0]), reduce->axes)).lowest());
      const double each = of(node.inputs[0]);
      if (reduce->combine == ScalarOp::Add) return each >= 0 ? each * terms : kUnknown;
      return reduce->combine != ScalarOp::Multiply && terms > 0 ? each : kUnknown;
    }
    if (node.as<op::Concat>() != nullptr || node.as<op::Pad>() != nullptr)
      return of(std::ranges::min(node.inputs, {}, of));
    const bool picks = node.as<op::Reshape>() != nullptr || node.as<op::Transpose>() != nullptr ||
                       node.as<op::Slice>() != nullptr || node.as<op::Broadcast>() != nullptr ||
                       node.as<op::Gather>() != nullptr || node.as<op::Expect>() != nullptr;
    return picks ? of(node.inputs[0]) : kUnknown;
  }

  const Builder& builder_;
  std::map<Value, double> known_;
};

}  // namespace

double least_value(const Builder& builder, Value x) { return Bounds(builder).least(x, 0); }

}  // namespace nncc::compose
