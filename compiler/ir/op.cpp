#include "compiler/ir/op.h"

#include "compiler/te/evaluator.h"

namespace nncc {

std::string_view name_of(const Op& op) {
  if (const auto* elementwise = std::get_if<op::Elementwise>(&op)) return name_of(elementwise->op);
  return std::visit([]<typename Kind>(const Kind&) { return Kind::kName; }, op);
}

TensorType infer_type(const Op& op, TensorTypes inputs) {
  TensorType type = std::visit([&](const auto& kind) { return kind.infer(inputs); }, op);
  check_limits(type);
  return type;
}

te::Computation lower(const Op& op, TensorTypes inputs) {
  const TensorType result = infer_type(op, inputs);
  return std::visit(
      [&](const auto& kind) -> te::Computation {
        if constexpr (requires { kind.lower(inputs, result); }) {
          return kind.lower(inputs, result);
        } else {
          bug("a leaf of the graph has no tensor expression");
        }
      },
      op);
}

Tensor evaluate(const Op& op, std::span<const Tensor> inputs) {
  if (const auto* constant = std::get_if<op::Constant>(&op)) return constant->value;
  // Sharing the bytes matters for large weights.
  if (const auto* reshape = std::get_if<op::Reshape>(&op)) {
    return inputs[0].reshaped(to_sizes(reshape->shape));
  }
  std::vector<TensorType> types;
  for (const Tensor& input : inputs) types.push_back(input.type());
  return te::evaluate(lower(op, types), inputs);
}

}  // namespace nncc
