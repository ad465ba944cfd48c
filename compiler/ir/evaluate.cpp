#include "compiler/ir/op.h"

#include "compiler/te/evaluator.h"
#include "support/budget.h"

namespace nncc {
namespace {

std::vector<TensorType> types_of(std::span<const Tensor> tensors) {
  std::vector<TensorType> types;
  for (const Tensor& tensor : tensors) types.push_back(tensor.type());
  return types;
}

Tensor run_job(const irregular::Job& job, const TensorType& type, std::span<const Tensor> inputs) {
  std::string result(type.bytes(), '\0');
  std::string scratch(job.scratch_bytes, '\0');
  std::vector<void*> memory = {result.data(), scratch.data()};
  for (const Tensor& input : inputs) memory.push_back(const_cast<char*>(input.bytes().data()));
  const auto extent = [&](size_t i) { return static_cast<int32_t>(job.extents.at(i).value()); };
  const irregular::Extents extents{extent(0), extent(1), extent(2), extent(3)};
  for (int32_t task = 0; task < job.tasks.value(); ++task)
    irregular::nncc_irregular(&job.call, &extents, memory.data(), task);
  return {type.dtype, type.sizes(), std::move(result)};
}

Tensor concatenate(int64_t axis, const TensorType& type, std::span<const Tensor> parts) {
  const int64_t rows = element_count(type.shape, 0, axis).value();
  std::string bytes;
  bytes.reserve(type.bytes());
  for (int64_t row = 0; row < rows; ++row) {
    for (const Tensor& part : parts) {
      const size_t length = part.bytes().size() / rows;
      bytes += part.bytes().substr(row * length, length);
    }
  }
  return {type.dtype, type.sizes(), std::move(bytes)};
}

double count_terms(const Op& op, TensorTypes inputs) {
  if (std::holds_alternative<op::BitCast>(op) || std::holds_alternative<op::Concat>(op)) return 0;
  if (is_irregular(op)) return job_of(op, inputs).estimated_cycles;
  double total = 0;
  for (const te::Stage& stage : lower(op, inputs).stages) {
    double terms = 1;
    for (const Dim& extent : stage.extents()) terms *= static_cast<double>(extent.value());
    total += terms;
  }
  return total;
}

}  // namespace

Tensor evaluate(const Op& op, std::span<const Tensor> inputs, const SymbolValues& values) {
  if (!values.empty()) return evaluate(with_values(op, values), inputs);
  if (std::holds_alternative<op::Expect>(op)) return inputs[0];
  if (const auto* constant = std::get_if<op::Constant>(&op)) return constant->value;
  // Sharing the bytes matters for large weights.
  if (const auto* reshape = std::get_if<op::Reshape>(&op))
    return inputs[0].reshaped(to_sizes(reshape->shape));
  if (const auto* cast = std::get_if<op::BitCast>(&op))
    return {cast->to, inputs[0].sizes(), std::string(inputs[0].bytes())};
  const std::vector<TensorType> types = types_of(inputs);
  const TensorType type = infer_type(op, types);
  check_limits(type);
  if (type.is_empty()) return {type.dtype, type.sizes(), {}};
  if (const auto* concat = std::get_if<op::Concat>(&op))
    return concatenate(concat->axis, type, inputs);
  if (is_irregular(op)) return run_job(job_of(op, types), type, inputs);
  return te::evaluate(lower(op, types), inputs);
}

Tensor fold(const Op& op, std::vector<Tensor> inputs) {
  if (std::holds_alternative<op::Reshape>(op)) return evaluate(op, inputs);
  const std::vector<TensorType> types = types_of(inputs);
  Budget::spend_on_constant(0, count_terms(op, types));
  return Tensor::computed(
      infer_type(op, types), std::move(inputs),
      [op](std::span<const Tensor> operands) { return evaluate(op, operands); });
}

}  // namespace nncc
