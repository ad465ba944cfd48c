#include "compiler/ir/builder/size_folding.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace nncc {
namespace {

constexpr int64_t kMostElements = 64;
constexpr int64_t kLargestDenominator = 1 << 16;

struct Fraction {
  Formula numerator;
  int64_t denominator = 1;
};

using Fractions = std::vector<Fraction>;

Formula truncated(const Formula& dividend, const Formula& divisor) {
  return max(dividend, 0) / divisor - max(-dividend, 0) / divisor;
}

std::optional<Fraction> divide(const Fraction& a, const Fraction& b, DType dtype) {
  const Formula& divisor = b.numerator;
  if (divisor.lowest() < 1) return std::nullopt;
  if (!is_float(dtype)) return Fraction{truncated(a.numerator, divisor)};
  const Formula dividend = a.numerator * b.denominator;
  if (divisor.is_constant())
    return Fraction{dividend, checked_multiply(a.denominator, divisor.value())};
  const std::optional<Formula> exact = divide_exactly(dividend, divisor);
  return exact ? std::optional(Fraction{*exact, a.denominator}) : std::nullopt;
}

std::optional<Fraction> apply(ScalarOp op, const Fractions& args, DType dtype) {
  using enum ScalarOp;
  const Fraction& first = args[op == Select ? 1 : 0];
  const Fraction& last = args.back();
  const int64_t common = std::lcm(first.denominator, last.denominator);
  const Formula a = first.numerator * (common / first.denominator);
  const Formula b = last.numerator * (common / last.denominator);
  const auto over_common = [&](const Formula& numerator) { return Fraction{numerator, common}; };
  const bool are_bools = dtype == DType::Bool;
  switch (op) {
    case Negate:
      return over_common(-a);
    case Abs:
      return over_common(max(a, -a));
    case Floor:
      return Fraction{a / common};
    case Ceil:
      return Fraction{ceil_div(a, common)};
    case Not:
      return Fraction{1 - a};
    case Add:
      return over_common(a + b);
    case Subtract:
      return over_common(a - b);
    case Multiply:
      return Fraction{first.numerator * last.numerator, first.denominator * last.denominator};
    case Divide:
      return divide(first, last, dtype);
    case Remainder:
      return b.lowest() > 0 ? std::optional(over_common(a - truncated(a, b) * b)) : std::nullopt;
    case Min:
      return over_common(min(a, b));
    case Max:
      return over_common(max(a, b));
    case Equal:
      return Fraction{equal(a, b)};
    case Less:
      return Fraction{less(a, b)};
    case LessEqual:
      return Fraction{less(a, b + 1)};
    case And:
      return are_bools ? std::optional(Fraction{min(a, b)}) : std::nullopt;
    case Or:
      return are_bools ? std::optional(Fraction{max(a, b)}) : std::nullopt;
    case Xor:
      return are_bools ? std::optional(Fraction{1 - equal(a, b)}) : std::nullopt;
    case Select:
      return over_common(select(args[0].numerator, a, b));
    default:
      return std::nullopt;
  }
}

Fraction cast(const Fraction& x, DType to) {
  if (to == DType::Bool) return {1 - equal(x.numerator, 0)};
  return is_float(to) || x.denominator == 1 ? x : Fraction{truncated(x.numerator, x.denominator)};
}

/// The elements of all operands in one list, and tensors of their numbers in it.
struct Numbered {
  Fractions elements;
  std::vector<Tensor> numbers;

  void add(const op::Sizes& operand) {
    const int64_t first = std::ssize(elements);
    for (const Formula& value : operand.numerators)
      elements.push_back({value, operand.denominator});
    numbers.push_back(
        Tensor::of_integers(DType::Int64, operand.type.sizes(), iota(first, std::ssize(elements))));
  }

  Fractions picked_by(const Op& movement, std::span<const Tensor> operands) const {
    return permuted(elements, evaluate(movement, operands).integers());
  }
};

std::optional<Fractions> fold_pointwise(const Node& node, const Numbered& operands) {
  std::vector<Fractions> spread;
  for (const Tensor& numbers : operands.numbers)
    spread.push_back(operands.picked_by(op::Broadcast{node.type.shape}, {&numbers, 1}));
  Fractions results;
  for (size_t i = 0; i < spread[0].size(); ++i) {
    Fractions args;
    for (const Fractions& operand : spread) args.push_back(operand[i]);
    const auto* elementwise = node.as<op::Elementwise>();
    const std::optional<Fraction> result = elementwise != nullptr
                                               ? apply(elementwise->op, args, node.type.dtype)
                                               : cast(args[0], node.type.dtype);
    if (!result) return std::nullopt;
    results.push_back(*result);
  }
  return results;
}

std::optional<Fractions> fold_elements(Builder& builder, const Node& node, Numbered operands) {
  if (node.as<op::Elementwise>() != nullptr || node.as<op::Cast>() != nullptr)
    return fold_pointwise(node, operands);
  if (const auto* reduce = node.as<op::Reduce>()) {
    if (element_count(node.type.shape) != 1) return std::nullopt;
    Fraction total = operands.elements[0];
    for (const Fraction& element : std::span(operands.elements).subspan(1))
      total = apply(reduce->combine, {total, element}, node.type.dtype).value();
    return Fractions{total};
  }
  if (node.as<op::Gather>() != nullptr) {
    const std::optional<Tensor> indices = builder.constant_value(node.inputs[1]);
    if (!indices) return std::nullopt;
    operands.numbers[1] = *indices;
  } else if (node.as<op::Reshape>() == nullptr && node.as<op::Transpose>() == nullptr &&
             node.as<op::Slice>() == nullptr && node.as<op::Broadcast>() == nullptr &&
             node.as<op::Concat>() == nullptr && node.as<op::Pad>() == nullptr) {
    return std::nullopt;
  }
  return operands.picked_by(node.op, operands.numbers);
}

/// Whether the type holds every value exactly, so that nothing would wrap around or be rounded.
bool holds(DType dtype, const Formula& value) {
  constexpr int64_t kLargestExactFloat = 1 << 24;
  if (!value.is_constant() && (value.lowest() < INT32_MIN || value.highest() > INT32_MAX))
    return false;
  if (is_float(dtype))
    return !is_short_float(dtype) &&
           std::max(-value.lowest(), value.highest()) <= kLargestExactFloat;
  return value.lowest() >= lowest_integer(dtype) &&
         (dtype == DType::UInt64 || value.highest() <= highest_integer(dtype));
}

std::optional<op::Sizes> to_sizes(const TensorType& type, const Fractions& elements) {
  op::Sizes sizes{type};
  for (const Fraction& element : elements) {
    sizes.denominator = std::lcm(sizes.denominator, element.denominator);
    if (sizes.denominator > kLargestDenominator) return std::nullopt;
  }
  for (const auto& [numerator, denominator] : elements) {
    if (!holds(type.dtype,
               sizes.numerators.emplace_back(numerator * (sizes.denominator / denominator))))
      return std::nullopt;
  }
  return sizes;
}

}  // namespace

std::optional<op::Sizes> as_sizes(const Node& node) {
  if (const auto* sizes = node.as<op::Sizes>()) return *sizes;
  const auto* constant = node.as<op::Constant>();
  if (constant == nullptr || constant->value.count() > kMostElements) return std::nullopt;
  Fractions elements;
  if (!is_float(node.type.dtype)) {
    for (const int64_t value : constant->value.integers()) elements.push_back({value});
    return to_sizes(node.type, elements);
  }
  for (double value : constant->value.reals()) {
    int64_t denominator = 1;
    for (; value != std::trunc(value) && denominator <= kLargestDenominator; denominator *= 2)
      value *= 2;
    if (!(std::abs(value) <= INT32_MAX)) return std::nullopt;
    elements.push_back({static_cast<int64_t>(value), denominator});
  }
  return to_sizes(node.type, elements);
}

std::optional<Value> fold_sizes(Builder& builder, const Node& node) {
  const bool reads_sizes = std::ranges::any_of(
      node.inputs, [&](Value input) { return builder.node(input).as<op::Sizes>() != nullptr; });
  if (!reads_sizes || !node.type.is_fixed() || !symbols_of(node.op).empty() ||
      element_count(node.type.shape).value() > kMostElements)
    return std::nullopt;
  Numbered operands;
  for (const Value input : node.inputs) {
    const std::optional<op::Sizes> known = as_sizes(builder.node(input));
    if (!known) return std::nullopt;
    operands.add(*known);
  }
  const std::optional<Fractions> elements = fold_elements(builder, node, std::move(operands));
  const std::optional<op::Sizes> result = elements ? to_sizes(node.type, *elements) : std::nullopt;
  return result ? std::optional(builder.add(*result, {})) : std::nullopt;
}

}  // namespace nncc
