#include "compiler/ir/op.h"

#include "compiler/te/evaluator.h"

namespace nncc {
namespace {

Tensor run_job(const irregular::Job& job, const TensorType& type, std::span<const Tensor> inputs) {
  std::string result(type.bytes(), '\0');
  std::string scratch(job.scratch_bytes, '\0');
  std::vector<void*> memory = {result.data(), scratch.data()};
  for (const Tensor& input : inputs) memory.push_back(const_cast<char*>(input.bytes().data()));
  for (int32_t task = 0; task < job.tasks; ++task)
    irregular::nncc_irregular(&job.call, memory.data(), task);
  return {type.dtype, type.sizes(), std::move(result)};
}

}  // namespace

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
          bug("this operator has no tensor expression");
        }
      },
      op);
}

bool is_irregular(const Op& op) {
  return std::visit([]<typename Kind>(const Kind&) { return requires { &Kind::job; }; }, op);
}

irregular::Job job_of(const Op& op, TensorTypes inputs) {
  return std::visit(
      [&](const auto& kind) -> irregular::Job {
        if constexpr (requires { kind.job(inputs); }) {
          return kind.job(inputs);
        } else {
          bug("this operator is not irregular");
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
  if (const auto* cast = std::get_if<op::BitCast>(&op))
    return {cast->to, inputs[0].sizes(), std::string(inputs[0].bytes())};
  std::vector<TensorType> types;
  for (const Tensor& input : inputs) types.push_back(input.type());
  if (is_irregular(op)) return run_job(job_of(op, types), infer_type(op, types), inputs);
  return te::evaluate(lower(op, types), inputs);
}

}  // namespace nncc
