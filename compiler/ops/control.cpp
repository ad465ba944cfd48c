#include "compiler/ops/control.h"

#include "compiler/ops/checks.h"

namespace nncc::op {
namespace {

/// The type of a node that is there only for others to depend on.
TensorType token() { return {DType::Bool, {}}; }

void check_condition(const Formula& when) {
  require(when.lowest() >= 0 && when.highest() <= 1, "the condition {} is not 0 or 1", when);
}

void check_symbol(const Symbol& symbol) {
  require(symbol.is_generated(), "the name of a symbol must start with '_', and is {}",
          symbol.name);
  Formula::of(symbol);
}

}  // namespace

TensorType Sizes::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 0);
  require(element_count(type.shape) == std::ssize(numerators) && !numerators.empty() &&
              (denominator == 1 || (denominator > 1 && is_float(type.dtype))),
          "{} over {} is no {}", numerators, denominator, to_string(type));
  for (const Formula& value : numerators) {
    require(value.is_constant() || (value.lowest() >= INT32_MIN && value.highest() <= INT32_MAX),
            "the size {} is out of range", value);
  }
  return type;
}

te::Computation Sizes::lower(TensorTypes, const TensorType& result) const {
  const DType dtype = result.dtype;
  const auto element = [&](const Formula& value) {
    if (!value.is_constant()) return te::cast(dtype, value);
    return is_float(dtype) ? te::literal(dtype, static_cast<double>(value.value()))
                           : te::integer_literal(dtype, value.value());
  };
  te::Expr flat = 0;
  for (int64_t axis = 0; axis < result.rank(); ++axis)
    flat = flat * result.shape[axis] + te::axis(axis);
  te::Expr value = element(numerators[0]);
  for (int64_t i = 1; i < std::ssize(numerators); ++i)
    value = te::select(te::less(flat, i), value, element(numerators[i]));
  if (denominator != 1) value = value / element(denominator);
  return te::single_stage({result.shape, value});
}

TensorType Measure::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 1);
  check_symbol(symbol);
  const DType dtype = inputs[0].dtype;
  require(inputs[0].rank() == 0 &&
              (dtype == DType::Bool || dtype == DType::Int32 || dtype == DType::Int64),
          "expected one bool, int32 or int64, and got {}", to_string(inputs[0]));
  return token();
}

TensorType Choose::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 2);
  check_condition(when);
  require(inputs[0] == inputs[1], "cannot choose between {} and {}", to_string(inputs[0]),
          to_string(inputs[1]));
  return inputs[0];
}

TensorType Loop::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 0);
  check_symbol(symbol);
  require(symbol.lowest == 0 && symbol.highest >= count.highest() - 1,
          "{} cannot number {} iterations", Formula::of(symbol), count);
  return token();
}

TensorType Carried::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 2);
  check_same_dtype(inputs[1], type);
  return type;
}

TensorType EndLoop::infer(TensorTypes inputs) const {
  check_condition(when);
  require(carried >= 0 && carried <= (std::ssize(inputs) - 1) / 2 && !inputs.empty(),
          "{} operands cannot end a loop that carries {} values", inputs.size(), carried);
  return token();
}

TensorType LoopResult::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 1);
  return type;
}

}  // namespace nncc::op
