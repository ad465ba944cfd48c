#include "compiler/ir/op.h"

namespace nncc {
namespace {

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

/// The scores of an attention are never stored. Whether a tensor is one of them is known only to
/// the program, which checks the limit on all others.
bool may_be_scores(const Op& op, const TensorType& type) {
  constexpr double kMostScores = 0x1p40;
  double elements = 1;
  for (const Dim& size : type.shape) elements *= std::max(1.0, static_cast<double>(size.highest()));
  const bool is_of_attention =
      is_pointwise(op) || std::holds_alternative<op::MatMul>(op) ||
      std::holds_alternative<op::Softmax>(op) || std::holds_alternative<op::Reshape>(op) ||
      std::holds_alternative<op::Broadcast>(op) || std::holds_alternative<op::Expect>(op);
  return is_of_attention && type.rank() >= 2 && type.rank() <= kMaxRank &&
         elements <= kMostScores && std::ranges::all_of(type.shape, [](const Dim& size) {
           return size.highest() <= kMaxElements;
         });
}

}  // namespace

std::string_view name_of(const Op& op) {
  if (const auto* elementwise = std::get_if<op::Elementwise>(&op)) return name_of(elementwise->op);
  return std::visit([]<typename Kind>(const Kind&) { return Kind::kName; }, op);
}

TensorType infer_type(const Op& op, TensorTypes inputs) {
  TensorType type = std::visit([&](const auto& kind) { return kind.infer(inputs); }, op);
  if (!may_be_scores(op, type)) check_limits(type);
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

Op with_values(Op op, const SymbolValues& values) {
  for_each_formula(op, [&](Formula& formula) { formula = formula.evaluate(values); });
  return op;
}

}  // namespace nncc
