#include "compiler/ir/op.h"

#include "compiler/te/evaluator.h"

namespace nncc {
namespace {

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

/// Calls `action` on each formula among the attributes.
template <typename SomeOp, typename Action>
void for_each_formula(SomeOp& op, const Action& action) {
  const auto on_field = [&]<typename T>(std::string_view, T& field) {
    using Field = std::remove_const_t<T>;
    if constexpr (std::derived_from<Field, Formula>) {
      action(field);
    } else if constexpr (std::is_same_v<Field, Shape> || std::is_same_v<Field, Formulas>) {
      for (auto& formula : field) action(formula);
    } else if constexpr (std::is_same_v<Field, TensorType>) {
      for (auto& formula : field.shape) action(formula);
    }
  };
  std::visit([&]<typename Kind>(Kind& kind) { Kind::fields(kind, on_field); }, op);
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

std::vector<Requirement> requirements_of(const Op& op, TensorTypes inputs) {
  std::vector<Requirement> all;
  std::visit(
      [&](const auto& kind) {
        if constexpr (requires { kind.requirements(inputs); }) all = kind.requirements(inputs);
      },
      op);
  std::erase_if(all, [](const Requirement& requirement) { return requirement.always_holds(); });
  return all;
}

Symbols symbols_of(const Op& op) {
  Symbols symbols;
  for_each_formula(op, [&](const Formula& formula) { formula.collect_symbols(symbols); });
  return symbols;
}

const Symbol* defined_symbol(const Op& op) {
  if (const auto* loop = std::get_if<op::Loop>(&op)) return &loop->symbol;
  const auto* measure = std::get_if<op::Measure>(&op);
  return measure != nullptr ? &measure->symbol : nullptr;
}

bool is_control(const Op& op) {
  return defined_symbol(op) != nullptr || std::holds_alternative<op::Choose>(op) ||
         std::holds_alternative<op::Carried>(op) || std::holds_alternative<op::EndLoop>(op) ||
         std::holds_alternative<op::LoopResult>(op);
}

Tensor evaluate(const Op& op, std::span<const Tensor> inputs, const SymbolValues& values) {
  if (!values.empty()) {
    Op fixed = op;
    for_each_formula(fixed, [&](Formula& formula) { formula = formula.evaluate(values); });
    return evaluate(fixed, inputs);
  }
  if (std::holds_alternative<op::Expect>(op)) return inputs[0];
  if (const auto* constant = std::get_if<op::Constant>(&op)) return constant->value;
  // Sharing the bytes matters for large weights.
  if (const auto* reshape = std::get_if<op::Reshape>(&op)) {
    return inputs[0].reshaped(to_sizes(reshape->shape));
  }
  if (const auto* cast = std::get_if<op::BitCast>(&op))
    return {cast->to, inputs[0].sizes(), std::string(inputs[0].bytes())};
  std::vector<TensorType> types;
  for (const Tensor& input : inputs) types.push_back(input.type());
  if (const TensorType type = infer_type(op, types); type.is_empty())
    return {type.dtype, type.sizes(), {}};
  if (is_irregular(op)) return run_job(job_of(op, types), infer_type(op, types), inputs);
  return te::evaluate(lower(op, types), inputs);
}

}  // namespace nncc
