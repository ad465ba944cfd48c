#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "compiler/te/scalar_op.h"
#include "compiler/types/tensor_type.h"
#include "support/integers.h"

/// Tensor expressions: the value of one element, as a function of its coordinates.
namespace nncc::te {

/// A tensor that an expression reads: an operand of the computation, or one of its earlier stages.
struct Source {
  int64_t index = 0;
  bool is_stage = false;

  auto operator<=>(const Source&) const = default;
};

constexpr Source operand(int64_t index) { return {index, false}; }

enum class Kind : uint8_t {
  Literal,  ///< `real` for floats, else `integer`.
  Size,     ///< The index `formula`, which is not constant.
  Axis,     ///< Coordinate number `integer`: first a stage's own axes, then its reduction's.
  Load,     ///< An element of `source`; `args` are its coordinates, which are within bounds.
  LoadOr,   ///< The same with any coordinates; the last of `args` is the value out of bounds.
  Apply,    ///< `op` of `args`.
  Cast,     ///< Floats become integers as in saturate_to_integer; all but 0 becomes true.
  Reduced,  ///< The result of the stage's reduction.
};

struct Node;

/// An immutable expression. Copies share their nodes, so expressions form a DAG.
class Expr {
 public:
  Expr(int64_t index);         // NOLINT(google-explicit-constructor): a number is an index.
  Expr(const Formula& index);  // NOLINT(google-explicit-constructor): and so is a formula.
  explicit Expr(Node node);

  const Node* operator->() const { return node_.get(); }
  const Node* get() const { return node_.get(); }

 private:
  std::shared_ptr<const Node> node_;
};

using Exprs = std::vector<Expr>;

struct Node {
  Kind kind = Kind::Literal;
  DType dtype = DType::Index;
  Exprs args;
  ScalarOp op = ScalarOp::Add;
  Source source;
  int64_t integer = 0;
  double real = 0;
  Formula formula;

  bool is_load() const { return kind == Kind::Load || kind == Kind::LoadOr; }
  std::span<const Expr> coordinates() const {
    return std::span(args).first(args.size() - (kind == Kind::LoadOr ? 1 : 0));
  }
};

Expr literal(DType dtype, double value);
Expr integer_literal(DType dtype, int64_t value);
Expr axis(int64_t number);
/// axis(first), ..., axis(first + count - 1).
Exprs axes(int64_t count, int64_t first = 0);
Expr load(Source source, DType dtype, Exprs coordinates);
Expr load_or(Source source, Exprs coordinates, const Expr& outside);
/// Loads from a tensor of `sizes` that repeats along its axes of size 1.
Expr load_broadcast(Source source, DType dtype, const Shape& sizes, Exprs coordinates);
Expr apply(ScalarOp op, Exprs args);
Expr cast(DType dtype, const Expr& value);
Expr reduced(DType dtype);

inline Expr operator+(const Expr& a, const Expr& b) { return apply(ScalarOp::Add, {a, b}); }
inline Expr operator-(const Expr& a, const Expr& b) { return apply(ScalarOp::Subtract, {a, b}); }
inline Expr operator*(const Expr& a, const Expr& b) { return apply(ScalarOp::Multiply, {a, b}); }
inline Expr operator/(const Expr& a, const Expr& b) { return apply(ScalarOp::Divide, {a, b}); }
inline Expr operator%(const Expr& a, const Expr& b) { return apply(ScalarOp::Remainder, {a, b}); }
inline Expr less(const Expr& a, const Expr& b) { return apply(ScalarOp::Less, {a, b}); }
inline Expr min(const Expr& a, const Expr& b) { return apply(ScalarOp::Min, {a, b}); }
inline Expr max(const Expr& a, const Expr& b) { return apply(ScalarOp::Max, {a, b}); }
inline Expr clamp(const Expr& x, const Expr& low, const Expr& high) {
  return min(max(x, low), high);
}
inline Expr select(const Expr& condition, const Expr& a, const Expr& b) {
  return apply(ScalarOp::Select, {condition, a, b});
}

/// The distinct nodes of `root`, each after its arguments.
Exprs post_order(const Expr& root);

/// Rebuilds `root` from the leaves up. `replace` sees each node once, with its new arguments.
Expr rewrite(const Expr& root, const std::function<std::optional<Expr>(const Expr&)>& replace);

bool uses_axis(const Expr& root, int64_t number);

}  // namespace nncc::te
