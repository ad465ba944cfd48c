#include "compiler/te/computation.h"

#include <algorithm>
#include <limits>
#include <unordered_map>

namespace nncc::te {
namespace {

std::string source_name(Source source) {
  return fmt::format("{}{}", source.is_stage ? "stage" : "in", source.index);
}

std::string node_text(const Node& node, std::vector<std::string> args) {
  switch (node.kind) {
    case Kind::Literal:
      if (node.dtype == DType::Index) return std::to_string(node.integer);
      if (is_float(node.dtype)) return fmt::format("{}({})", name_of(node.dtype), node.real);
      return fmt::format("{}({})", name_of(node.dtype), node.integer);
    case Kind::Size:
      return node.formula.to_string();
    case Kind::Axis:
      return fmt::format("i{}", node.integer);
    case Kind::Load:
      return fmt::format("{}[{}]", source_name(node.source), fmt::join(args, ", "));
    case Kind::LoadOr: {
      const std::string outside = args.back();
      args.pop_back();
      return fmt::format("({}[{}] or {})", source_name(node.source), fmt::join(args, ", "),
                         outside);
    }
    case Kind::Apply:
      return fmt::format("{}({})", name_of(node.op), fmt::join(args, ", "));
    case Kind::Cast:
      return fmt::format("{}({})", name_of(node.dtype), args[0]);
    case Kind::Reduced:
      break;
  }
  return "reduced";
}

/// Names each node that is used twice, so that the text stays linear in the size of the DAG.
std::string expression_text(const Expr& root) {
  const Exprs order = post_order(root);
  std::unordered_map<const Node*, int> uses;
  for (const Expr& expr : order) {
    for (const Expr& arg : expr->args) ++uses[arg.get()];
  }
  std::unordered_map<const Node*, std::string> texts;
  std::string definitions;
  int named = 0;
  for (const Expr& expr : order) {
    std::vector<std::string> args;
    for (const Expr& arg : expr->args) args.push_back(texts.at(arg.get()));
    std::string text = node_text(*expr.get(), std::move(args));
    if (uses[expr.get()] > 1 && !expr->args.empty()) {
      definitions += fmt::format("let t{} = {} in ", named, text);
      text = fmt::format("t{}", named++);
    }
    texts[expr.get()] = std::move(text);
  }
  return definitions + texts.at(root.get());
}

double operations_in(const Expr& root) {
  return static_cast<double>(std::ranges::count_if(post_order(root), [](const Expr& expr) {
    return expr->kind == Kind::Apply && expr->args.back()->dtype != DType::Index;
  }));
}

}  // namespace

Expr Reduction::identity() const {
  const DType dtype = term->dtype;
  if (combine == ScalarOp::Add) return literal(dtype, 0);
  if (combine == ScalarOp::Multiply) return literal(dtype, 1);
  const bool wants_max = combine == ScalarOp::Max;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (is_float(dtype)) return literal(dtype, wants_max ? -kInfinity : kInfinity);
  return integer_literal(dtype, wants_max ? lowest_integer(dtype) : highest_integer(dtype));
}

Shape Stage::extents() const {
  Shape all = sizes;
  if (reduction) all.insert(all.end(), reduction->extents.begin(), reduction->extents.end());
  return all;
}

Exprs Stage::nodes() const {
  Exprs all = reduction ? post_order(reduction->term) : Exprs();
  for (const Expr& expr : post_order(value)) all.push_back(expr);
  return all;
}

Source Computation::add(Stage stage) {
  stages.push_back(std::move(stage));
  return {std::ssize(stages) - 1, true};
}

double count_operations(const Computation& computation) {
  double total = 0;
  for (const Stage& stage : computation.stages) {
    double each = operations_in(stage.value);
    if (stage.reduction) {
      each += (1 + operations_in(stage.reduction->term)) *
              static_cast<double>(element_count(stage.reduction->extents).typical());
    }
    total += each * static_cast<double>(element_count(stage.sizes).typical());
  }
  return total;
}

std::string to_string(const Computation& computation) {
  std::string text;
  for (size_t i = 0; i < computation.stages.size(); ++i) {
    const Stage& stage = computation.stages[i];
    text += fmt::format("stage{} {}{} = {}\n", i, name_of(stage.dtype()), stage.sizes,
                        expression_text(stage.value));
    if (const auto& reduction = stage.reduction) {
      text += fmt::format("  reduced = {}{} over {} of {}\n", name_of(reduction->combine),
                          reduction->keeps_nan ? "" : " number", reduction->extents,
                          expression_text(reduction->term));
    }
  }
  return text;
}

}  // namespace nncc::te
