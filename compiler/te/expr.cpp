#include "compiler/te/expr.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "compiler/types/tensor.h"

namespace nncc::te {
namespace {

bool is_index(const Expr& expr, int64_t value) {
  return expr->kind == Kind::Literal && expr->dtype == DType::Index && expr->integer == value;
}

/// Drops what unit strides and zero padding leave behind, so that plain axes stay recognisable.
std::optional<Expr> simplify_index(ScalarOp op, const Exprs& args) {
  const bool scales = op == ScalarOp::Multiply || op == ScalarOp::Divide;
  const bool shifts = op == ScalarOp::Add || op == ScalarOp::Subtract;
  if ((scales && is_index(args[1], 1)) || (shifts && is_index(args[1], 0))) return args[0];
  if (op == ScalarOp::Add && is_index(args[0], 0)) return args[1];
  if (op == ScalarOp::Multiply && (is_index(args[0], 0) || is_index(args[1], 0))) return Expr(0);
  return std::nullopt;
}

}  // namespace

Expr::Expr(int64_t index) : Expr(Node{.integer = index}) {}
Expr::Expr(const Formula& index)
    : Expr(index.is_constant() ? Node{.integer = index.value()}
                               : Node{.kind = Kind::Size, .formula = index}) {}

Expr::Expr(Node node) : node_(std::make_shared<const Node>(std::move(node))) {}

Expr literal(DType dtype, double value) {
  const Tensor stored = Tensor::scalar(dtype, value);
  if (!is_float(dtype)) return integer_literal(dtype, stored.integers()[0]);
  return Expr(Node{.dtype = dtype, .real = stored.reals()[0]});
}

Expr integer_literal(DType dtype, int64_t value) {
  return Expr(Node{.dtype = dtype, .integer = value});
}

Expr axis(int64_t number) { return Expr(Node{.kind = Kind::Axis, .integer = number}); }

Exprs axes(int64_t count, int64_t first) {
  Exprs result;
  for (int64_t i = 0; i < count; ++i) result.push_back(axis(first + i));
  return result;
}

Expr load(Source source, DType dtype, Exprs coordinates) {
  return Expr(
      Node{.kind = Kind::Load, .dtype = dtype, .args = std::move(coordinates), .source = source});
}

Expr load_or(Source source, Exprs coordinates, const Expr& outside) {
  coordinates.push_back(outside);
  return Expr(Node{.kind = Kind::LoadOr,
                   .dtype = outside->dtype,
                   .args = std::move(coordinates),
                   .source = source});
}

Expr load_broadcast(Source source, DType dtype, const Shape& sizes, Exprs coordinates) {
  ensure(sizes.size() == coordinates.size(), "a broadcast changes the rank");
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] == 1) coordinates[i] = 0;
  }
  return load(source, dtype, std::move(coordinates));
}

Expr apply(ScalarOp op, Exprs args) {
  std::vector<DType> dtypes;
  for (const Expr& arg : args) dtypes.push_back(arg->dtype);
  const DType dtype = result_type(op, dtypes);
  if (const std::optional<Expr> simpler = simplify_index(op, args)) return *simpler;
  return Expr(Node{.kind = Kind::Apply, .dtype = dtype, .args = std::move(args), .op = op});
}

Expr cast(DType dtype, const Expr& value) {
  if (value->dtype == dtype) return value;
  return Expr(Node{.kind = Kind::Cast, .dtype = dtype, .args = {value}});
}

Expr reduced(DType dtype) { return Expr(Node{.kind = Kind::Reduced, .dtype = dtype}); }

Exprs post_order(const Expr& root) {
  Exprs order;
  std::unordered_set<const Node*> seen = {root.get()};
  std::vector<std::pair<Expr, size_t>> path = {{root, 0}};
  while (!path.empty()) {
    auto& [expr, next_arg] = path.back();
    if (next_arg == expr->args.size()) {
      order.push_back(expr);
      path.pop_back();
    } else if (const Expr arg = expr->args[next_arg++]; seen.insert(arg.get()).second) {
      path.emplace_back(arg, 0);
    }
  }
  return order;
}

Expr rewrite(const Expr& root, const std::function<std::optional<Expr>(const Expr&)>& replace) {
  std::unordered_map<const Node*, Expr> rebuilt;
  for (const Expr& expr : post_order(root)) {
    Node node = *expr.get();
    for (Expr& arg : node.args) arg = rebuilt.at(arg.get());
    const Expr updated(std::move(node));
    rebuilt.emplace(expr.get(), replace(updated).value_or(updated));
  }
  return rebuilt.at(root.get());
}

bool uses_axis(const Expr& root, int64_t number) {
  return std::ranges::any_of(post_order(root), [&](const Expr& expr) {
    return expr->kind == Kind::Axis && expr->integer == number;
  });
}

}  // namespace nncc::te
