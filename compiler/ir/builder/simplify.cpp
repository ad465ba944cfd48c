#include "compiler/ir/builder/simplify.h"

#include <algorithm>
#include <cmath>

#include "support/overloaded.h"

namespace nncc {
namespace {

using Result = std::optional<Value>;

Result simplify_transpose(Builder& builder, const op::Transpose& transpose, const Node& node) {
  const Value x = node.inputs[0];
  const Node producer = builder.node(x);
  if (const auto* inner = producer.as<op::Transpose>()) {
    return builder.transpose(producer.inputs[0], permuted(inner->order, transpose.order));
  }
  if (std::ranges::is_sorted(transpose.order)) return x;
  // Where only axes of size 1 move, a constant keeps its bytes. Other values keep their
  // transpose, which tells sink_transposes where their channels are.
  Ints moved = transpose.order;
  std::erase_if(moved, [&](int64_t axis) { return producer.type.shape[axis] == 1; });
  if (producer.as<op::Constant>() != nullptr && std::ranges::is_sorted(moved)) {
    return builder.reshape(x, node.type.shape);
  }
  return std::nullopt;
}

/// Such as the mask of a dropout that keeps everything.
bool is_all_ones(Builder& builder, Value value) {
  const std::optional<Tensor> known = builder.constant_value(value);
  // One that is pending gets its turn in the next pass.
  if (!known || known->is_pending()) return false;
  const Tensor one = Tensor::scalar(known->dtype(), 1);
  const std::string_view bytes = known->bytes();
  // Bytes that start with one element and equal themselves shifted by one repeat that element.
  return bytes.starts_with(one.bytes()) && bytes.starts_with(bytes.substr(one.bytes().size()));
}

Result simplify_elementwise(Builder& builder, ScalarOp op, const Node& node) {
  if (op == ScalarOp::Divide && is_float(node.type.dtype)) {
    // The reciprocal of a power of two is exact.
    const std::optional<Tensor> divisor = builder.constant_value(node.inputs[1]);
    int exponent = 0;
    if (divisor && divisor->count() == 1 && std::frexp(divisor->reals()[0], &exponent) == 0.5 &&
        std::abs(exponent) < 14) {
      return builder.apply(ScalarOp::Multiply, node.inputs[0], 1 / divisor->reals()[0]);
    }
  }
  if (op == ScalarOp::Multiply) {
    if (is_all_ones(builder, node.inputs[1]) && builder.type(node.inputs[0]) == node.type)
      return node.inputs[0];
  }
  if (op == ScalarOp::Select && is_all_ones(builder, node.inputs[0]))
    return builder.broadcast(node.inputs[1], node.type.shape);
  return std::nullopt;
}

/// A sum of no terms is zero.
Result simplify_product(Builder& builder, const Node& node) {
  if (!builder.type(node.inputs[0]).is_empty() && !builder.type(node.inputs[1]).is_empty())
    return std::nullopt;
  return builder.broadcast(builder.constant(Tensor::scalar(node.type.dtype, 0)), node.type.shape);
}

}  // namespace

std::optional<Value> simplify(Builder& builder, const Node& node) {
  const Value x = node.inputs[0];
  const bool keeps_type = builder.type(x) == node.type;
  const Result unchanged = keeps_type ? Result(x) : std::nullopt;
  return std::visit(
      Overloaded{
          [&](const op::Reshape& reshape) -> Result {
            if (keeps_type) return x;
            const Node producer = builder.node(x);
            if (producer.as<op::Reshape>() == nullptr) return std::nullopt;
            return builder.reshape(producer.inputs[0], reshape.shape);
          },
          [&](const op::Transpose& transpose) {
            return simplify_transpose(builder, transpose, node);
          },
          [&](const op::Slice& slice) -> Result {
            const bool forwards =
                std::ranges::all_of(slice.steps, [](int64_t step) { return step > 0; });
            const bool is_fixed = std::ranges::all_of(slice.starts, &Formula::is_constant);
            return forwards && is_fixed ? unchanged : std::nullopt;
          },
          [&](const op::Concat& concat) -> Result {
            Values parts = node.inputs;
            if (std::erase_if(parts, [&](Value part) { return builder.type(part).is_empty(); }) ==
                0) {
              return unchanged;
            }
            return builder.concat(parts, concat.axis);
          },
          [&](const op::Pad&) -> Result {
            if (builder.type(x).is_empty())
              return builder.broadcast(node.inputs.back(), node.type.shape);
            return unchanged;
          },
          [&](const op::Reduce& reduce) -> Result {
            if (!builder.type(x).is_empty()) return unchanged;
            const Tensor nothing(node.type.dtype, {0}, {});
            const Tensor identity = evaluate(op::Reduce{reduce.combine, {0}}, {&nothing, 1});
            return builder.broadcast(builder.constant(identity.reshaped({})), node.type.shape);
          },
          [&](const op::Narrow&) -> Result {
            const Node producer = builder.node(x);
            return producer.as<op::Widen>() != nullptr ? Result(producer.inputs[0]) : std::nullopt;
          },
          [&](const op::Elementwise& elementwise) {
            return simplify_elementwise(builder, elementwise.op, node);
          },
          [&]<typename Kind>(const Kind&) -> Result {
            if constexpr (std::is_same_v<Kind, op::Cast> || std::is_same_v<Kind, op::Broadcast> ||
                          std::is_same_v<Kind, op::Expect>) {
              return unchanged;
            } else if constexpr (std::is_same_v<Kind, op::MatMul> ||
                                 std::is_same_v<Kind, op::Conv> ||
                                 std::is_same_v<Kind, op::TransposedConv>) {
              return simplify_product(builder, node);
            } else {
              return std::nullopt;
            }
          },
      },
      node.op);
}

}  // namespace nncc
