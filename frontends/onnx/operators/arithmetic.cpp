#include <cmath>

#include "frontends/compose/math.h"
#include "frontends/onnx/operators.h"
#include "frontends/onnx/tensors.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;

template <ScalarOp kOp>
Values direct(OnnxNode& node) {
  return {node.builder().apply(kOp, node.all_inputs())};
}

template <ScalarOp kOp>
Values swapped(OnnxNode& node) {
  return {node.builder().apply(kOp, {node.input(1), node.input(0)})};
}

template <ScalarOp kOp>
Values variadic(OnnxNode& node) {
  const Values inputs = node.all_inputs();
  Value result = inputs[0];
  for (const Value next : std::span(inputs).subspan(1))
    result = node.builder().apply(kOp, {result, next});
  return {result};
}

Values mean(OnnxNode& node) {
  return {node.builder().apply(Divide, variadic<Add>(node)[0],
                               static_cast<double>(node.all_inputs().size()))};
}

Values reciprocal(OnnxNode& node) { return {compose::reciprocal(node.builder(), node.input(0))}; }

Values power(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value base = node.input(0);
  return {builder.apply(Power, {base, builder.cast(node.input(1), builder.dtype(base))})};
}

Values modulo(OnnxNode& node) {
  Builder& builder = node.builder();
  require(is_integer(builder.dtype(node.input(0))), "remainder is not supported on {}",
          name_of(builder.dtype(node.input(0))));
  return {(node.flag("fmod") ? compose::truncated_remainder : compose::floor_remainder)(
      builder, node.input(0), node.input(1))};
}

Value cast_to(OnnxNode& node, DType dtype) {
  // Both concern only 8-bit floats.
  node.ignore("saturate");
  node.ignore("round_mode");
  return node.builder().cast(node.input(0), dtype);
}

Values cast(OnnxNode& node) { return {cast_to(node, decode_dtype(node.required<int64_t>("to")))}; }
Values cast_like(OnnxNode& node) { return {cast_to(node, node.builder().dtype(node.input(1)))}; }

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

constexpr Operator kOperators[] = {
    {"Abs", direct<Abs>},
    {"Add", direct<Add>},
    {"And", direct<And>},
    {"Cast", cast},
    {"CastLike", cast_like},
    {"Ceil", direct<Ceil>},
    {"Div", direct<Divide>},
    {"Equal", direct<Equal>},
    {"Erf", direct<Erf>},
    {"Exp", direct<Exp>},
    {"Floor", direct<Floor>},
    {"Gemm", gemm},
    {"Greater", swapped<Less>},
    {"GreaterOrEqual", swapped<LessEqual>},
    {"Less", direct<Less>},
    {"LessOrEqual", direct<LessEqual>},
    {"Log", direct<Log>},
    {"MatMul", matmul},
    {"Max", variadic<Max>},
    {"Mean", mean},
    {"Min", variadic<Min>},
    {"Mod", modulo},
    {"Mul", direct<Multiply>},
    {"Neg", direct<Negate>},
    {"Not", direct<Not>},
    {"Or", direct<Or>},
    {"Pow", power},
    {"Reciprocal", reciprocal},
    {"Round", direct<Round>},
    {"Sigmoid", direct<Sigmoid>},
    {"Softplus", direct<Softplus>},
    {"Sqrt", direct<Sqrt>},
    {"Sub", direct<Subtract>},
    {"Sum", variadic<Add>},
    {"Tanh", direct<Tanh>},
    {"Where", direct<Select>},
    {"Xor", direct<Xor>},
};

}  // namespace

std::span<const Operator> arithmetic_operators() { return kOperators; }

}  // namespace nncc::onnx_import
