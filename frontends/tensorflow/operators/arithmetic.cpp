#include "frontends/compose/activations.h"
#include "frontends/compose/math.h"
#include "frontends/compose/shapes.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

using enum ScalarOp;

/// Integers are whole already.
template <ScalarOp kOp>
Values rounding(Node& node) {
  return is_float(node.builder().dtype(node.input(0))) ? direct<kOp>(node) : Values{node.input(0)};
}

template <int kLowest, int kHighest>
Values clipped(Node& node) {
  return {compose::clip(node.builder(), node.input(0), kLowest, kHighest)};
}

Values add_bias(Node& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const bool is_first = has_channels_first(node);
  const Value last = is_first ? compose::to_channels_last(builder, x) : x;
  require(builder.rank(x) >= 1 && builder.shape(node.input(1)) == Shape{builder.shape(last).back()},
          "a bias of shape {} does not fit shape {}", builder.shape(node.input(1)),
          builder.shape(x));
  const Value sum = builder.apply(Add, {last, node.input(1)});
  return {is_first ? compose::to_channels_first(builder, sum) : sum};
}

Values not_equal(Node& node) { return {node.builder().apply(Not, direct<Equal>(node))}; }

Values squared_difference(Node& node) {
  return {compose::square(node.builder(), direct<Subtract>(node)[0])};
}

/// `result`, but 0 wherever `guard` is.
Values unless_zero(Builder& builder, Value guard, Value result) {
  return {
      builder.apply(Select, {builder.apply(Equal, guard, 0), builder.scalar(result, 0), result})};
}

template <ScalarOp kOp, size_t kGuard>
Values zero_safe(Node& node) {
  return unless_zero(node.builder(), node.input(kGuard), direct<kOp>(node)[0]);
}

Values x_log_y(Node& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  return unless_zero(builder, x, builder.apply(Multiply, {x, builder.apply(Log, {node.input(1)})}));
}

Values clip_by_value(Node& node) {
  Builder& builder = node.builder();
  return {builder.apply(Max, {builder.apply(Min, {node.input(0), node.input(2)}), node.input(1)})};
}

/// The older operator also takes one condition for each row.
Values select_rows(Node& node) {
  Builder& builder = node.builder();
  Value condition = node.input(0);
  if (builder.rank(condition) == 1)
    condition = compose::insert_axes(builder, condition, iota(1, builder.rank(node.input(1))));
  return {builder.apply(Select, {condition, node.input(1), node.input(2)})};
}

Values cast(Node& node) {
  const DType to = node.result_type("DstT", DType::Float32);
  require(!node.flag("Truncate") || !is_float(to),
          "truncating to a shorter float is not supported");
  return {node.builder().cast(node.input(0), to)};
}

Values relu(Node& node) { return {node.builder().apply(Max, node.input(0), 0)}; }

Values leaky_relu(Node& node) {
  const Value x = node.input(0);
  return {
      compose::leaky_relu(node.builder(), x, node.builder().scalar(x, node.real("alpha", 0.2)))};
}

Values elu(Node& node) { return {compose::elu(node.builder(), node.input(0), 1)}; }

Values selu(Node& node) {
  const Value unscaled = compose::elu(node.builder(), node.input(0), compose::kSeluAlpha);
  return {node.builder().apply(Multiply, unscaled, compose::kSeluScale)};
}

Values gelu(Node& node) {
  return {compose::gelu(node.builder(), node.input(0), node.flag("approximate"))};
}

/// TensorFlow clamps the distance to the width.
template <ScalarOp kShift>
Values shift(Node& node) {
  Builder& builder = node.builder();
  const auto most = static_cast<double>(8 * byte_size(builder.dtype(node.input(0))) - 1);
  return {builder.apply(kShift, {node.input(0), compose::clip(builder, node.input(1), 0, most)})};
}

constexpr Operator kArithmeticOperators[] = {
    {"Abs", "ABS", direct<Abs>},
    {"Acos", "", unary<compose::acos>},
    {"Acosh", "", unary<compose::acosh>},
    {"Add AddV2", "ADD", direct<Add>},
    {"AddN", "ADD_N", variadic<Add>},
    {"Asin", "", unary<compose::asin>},
    {"Asinh", "", unary<compose::asinh>},
    {"Atan", "", unary<compose::atan>},
    {"Atan2", "ATAN2", binary<compose::atan2>},
    {"Atanh", "", unary<compose::atanh>},
    {"BiasAdd BiasAddV1", "", add_bias},
    {"Cast", "CAST DEQUANTIZE", cast},
    {"BitwiseAnd", "", direct<And>},
    {"BitwiseOr", "", direct<Or>},
    {"BitwiseXor", "BITWISE_XOR", direct<Xor>},
    {"Ceil", "CEIL", rounding<Ceil>},
    {"ClipByValue", "", clip_by_value},
    {"Cos", "COS", direct<Cos>},
    {"Cosh", "", unary<compose::cosh>},
    {"Div RealDiv", "DIV", direct<Divide>},
    {"DivNoNan", "", zero_safe<Divide, 1>},
    {"Elu", "ELU", elu},
    {"Equal", "EQUAL", direct<Equal>},
    {"Erf", "", direct<Erf>},
    {"Erfc", "", direct<Erfc>},
    {"Exp", "EXP", direct<Exp>},
    {"Expm1", "", direct<Expm1>},
    {"Floor", "FLOOR", rounding<Floor>},
    {"FloorDiv", "FLOOR_DIV", binary<compose::floor_divide>},
    {"FloorMod", "FLOOR_MOD", binary<compose::floor_remainder>},
    {"", "GELU", gelu},
    {"Greater", "GREATER", swapped<Less>},
    {"GreaterEqual", "GREATER_EQUAL", swapped<LessEqual>},
    {"", "HARD_SWISH", unary<compose::hard_swish>},
    {"Inv Reciprocal", "", unary<compose::reciprocal>},
    {"IsFinite", "", unary<compose::is_finite>},
    {"IsInf", "", unary<compose::is_infinite>},
    {"IsNan", "", unary<compose::is_nan>},
    {"LeakyRelu", "LEAKY_RELU", leaky_relu},
    {"LeftShift", "", shift<ShiftLeft>},
    {"Less", "LESS", direct<Less>},
    {"LessEqual", "LESS_EQUAL", direct<LessEqual>},
    {"Log", "LOG", direct<Log>},
    {"Log1p", "", unary<compose::log1p>},
    {"LogicalAnd", "LOGICAL_AND", direct<And>},
    {"LogicalNot", "LOGICAL_NOT", direct<Not>},
    {"LogicalOr", "LOGICAL_OR", direct<Or>},
    {"Maximum", "MAXIMUM", direct<Max>},
    {"Minimum", "MINIMUM", direct<Min>},
    {"Mod TruncateMod", "", binary<compose::truncated_remainder>},
    {"Mul", "MUL", direct<Multiply>},
    {"MulNoNan", "", zero_safe<Multiply, 1>},
    {"Neg", "NEG", direct<Negate>},
    {"NotEqual", "NOT_EQUAL", not_equal},
    {"Pow", "POW", direct<Power>},
    {"", "PRELU", binary<compose::leaky_relu>},
    {"Relu", "RELU", relu},
    {"Relu6", "RELU6", clipped<0, 6>},
    {"", "RELU_0_TO_1", clipped<0, 1>},
    {"", "RELU_N1_TO_1", clipped<-1, 1>},
    {"RightShift", "RIGHT_SHIFT", shift<ShiftRight>},
    {"Rint Round", "ROUND", rounding<Round>},
    {"Rsqrt", "RSQRT", unary<compose::reciprocal_sqrt>},
    {"Select", "SELECT", select_rows},
    {"SelectV2", "SELECT_V2", direct<Select>},
    {"Selu", "", selu},
    {"Sigmoid", "LOGISTIC", direct<Sigmoid>},
    {"Sign", "SIGN", unary<compose::sign>},
    {"Sin", "SIN", direct<Sin>},
    {"Sinh", "", unary<compose::sinh>},
    {"Softplus", "", direct<Softplus>},
    {"Softsign", "", unary<compose::softsign>},
    {"Sqrt", "SQRT", direct<Sqrt>},
    {"Square", "SQUARE", unary<compose::square>},
    {"SquaredDifference", "SQUARED_DIFFERENCE", squared_difference},
    {"Sub", "SUB", direct<Subtract>},
    {"Tan", "", unary<compose::tan>},
    {"Tanh", "TANH", direct<Tanh>},
    {"TruncateDiv", "", binary<compose::truncated_divide>},
    {"Xdivy", "", zero_safe<Divide, 0>},
    {"Xlogy", "", x_log_y},
};

}  // namespace

std::span<const Operator> arithmetic_operators() { return kArithmeticOperators; }

}  // namespace nncc::tensorflow
