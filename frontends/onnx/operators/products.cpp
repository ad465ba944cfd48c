#include <cmath>

#include "frontends/compose/einsum.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;

Values matmul(OnnxNode& node) { return {node.builder().matmul(node.input(0), node.input(1))}; }

Values gemm(OnnxNode& node) {
  Builder& builder = node.builder();
  const auto transposed_if = [&](std::string_view flag, Value x) {
    Ints order = iota(0, builder.rank(x));
    if (node.flag(flag) && order.size() >= 2) std::swap(order.back(), order[order.size() - 2]);
    return builder.transpose(x, order);
  };
  const Value left = transposed_if("transA", node.input(0));
  const Value right = transposed_if("transB", node.input(1));
  require(builder.rank(right) == 2 && (builder.rank(left) == 2 || node.opset() >= 29),
          "expected matrices, and got ranks {} and {}", builder.rank(left), builder.rank(right));
  const double alpha = node.real("alpha", 1);
  const double beta = node.real("beta", 1);
  require(is_float(builder.dtype(left)) || (alpha == std::trunc(alpha) && beta == std::trunc(beta)),
          "integers cannot be scaled by a fraction");
  const Value product = builder.apply(Multiply, builder.matmul(left, right), alpha);
  const std::optional<Value> addend = node.optional_input(2);
  if (!addend || beta == 0 || builder.type(*addend).is_empty()) return {product};
  const Value sum = builder.apply(Add, {product, builder.apply(Multiply, *addend, beta)});
  require(builder.shape(sum) == builder.shape(product), "C is larger than the product");
  return {sum};
}

Values einsum(OnnxNode& node) {
  return {
      compose::einsum(node.builder(), node.required<std::string>("equation"), node.all_inputs())};
}

/// Gaussian elimination with pivoting, unrolled.
Values determinant(OnnxNode& node) {
  constexpr int64_t kLargest = 64;
  Builder& builder = node.builder();
  Value rest = node.input(0);
  const Shape sizes = builder.shape(rest);
  require(
      sizes.size() >= 2 && sizes.back() == sizes.end()[-2] && sizes.back().highest() <= kLargest,
      "expected square matrices of at most {} rows, and got shape {}", kLargest, sizes);
  const int64_t rows = sizes.back().highest();
  if (!sizes.back().is_constant()) {
    // More ones on the diagonal change no determinant.
    Formulas after(sizes.size());
    after.back() = after.end()[-2] = rows - sizes.back();
    const Value row = compose::positions(builder, rows, 0, 2);
    const Value is_new =
        builder.apply(And, {builder.apply(Equal, {row, compose::positions(builder, rows, 1, 2)}),
                            builder.apply(LessEqual, {builder.scalar(row, sizes.back()), row})});
    rest = builder.apply(Select, {is_new, builder.scalar(rest, 1),
                                  builder.pad_by(rest, Formulas(sizes.size()), after)});
  }
  const int64_t down = std::ssize(sizes) - 2;
  const int64_t across = down + 1;
  const Value zero = builder.scalar(rest, 0);
  Value result = builder.scalar(rest, 1);
  for (int64_t size = rows; size > 0; --size) {
    const auto head = [&](Value x, int64_t axis) { return builder.slice(x, axis, 0, 1); };
    const auto tail = [&](Value x, int64_t axis) { return builder.slice(x, axis, 1, size - 1); };
    const Value chosen = compose::position_of_extreme(
        builder, builder.apply(Abs, {head(rest, across)}), Max, down, false);
    const Value is_chosen =
        builder.apply(Equal, {chosen, compose::positions(builder, size, down, across + 1)});
    const Value pivot_row =
        builder.reduce(Add, builder.apply(Select, {is_chosen, rest, zero}), {down});
    const Value pivot = head(pivot_row, across);
    result = builder.apply(Multiply,
                           {result, builder.apply(Select, {builder.apply(Equal, chosen, 0), pivot,
                                                           builder.apply(Negate, {pivot})})});
    const Value others = tail(builder.apply(Select, {is_chosen, head(rest, down), rest}), down);
    const Value factors =
        builder.apply(Select, {builder.apply(Equal, pivot, 0), zero,
                               builder.apply(Divide, {head(others, across), pivot})});
    rest = tail(builder.apply(Subtract, {others, builder.apply(Multiply, {factors, pivot_row})}),
                across);
  }
  Shape shape(sizes.begin(), sizes.end() - 2);
  shape.insert(shape.end(), {1, 1});
  return {compose::drop_axes(builder, builder.broadcast(result, shape), {down, across})};
}

constexpr Operator kProductOperators[] = {
    {"Det", determinant}, {"Einsum", einsum}, {"Gemm", gemm}, {"MatMul", matmul}};

}  // namespace

std::span<const Operator> product_operators() { return kProductOperators; }

}  // namespace nncc::onnx_import
