#include <cmath>

#include "frontends/compose/math.h"
#include "frontends/compose/term.h"
#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;

Values mean(OnnxNode& node) {
  return {node.builder().apply(Divide, variadic<Add>(node)[0],
                               static_cast<double>(node.all_inputs().size()))};
}

Values power(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value base = node.input(0);
  const Value exponent = node.input(1);
  const DType dtype = builder.dtype(base);
  if (is_float(dtype)) return {builder.apply(Power, {base, builder.cast(exponent, dtype)})};
  const Value whole = compose::integer_power(builder, base, exponent);
  if (!is_float(builder.dtype(exponent))) return {whole};
  const Value real = builder.apply(
      Power, {builder.cast(base, DType::Float64), builder.cast(exponent, DType::Float64)});
  // A root that is whole must not come out just below.
  return {builder.apply(Select,
                        {builder.apply(Equal, {builder.apply(Floor, {exponent}), exponent}), whole,
                         builder.cast(builder.apply(Multiply, real, 1 + 0x1p-48), dtype)})};
}

Values modulo(OnnxNode& node) {
  return {(node.flag("fmod") ? compose::truncated_remainder : compose::floor_remainder)(
      node.builder(), node.input(0), node.input(1))};
}

Values is_infinite(OnnxNode& node) {
  Builder& builder = node.builder();
  const auto is = [&](std::string_view flag, double infinity) {
    return builder.apply(Equal, node.input(0), node.flag(flag, true) ? infinity : NAN);
  };
  return {builder.apply(Or, {is("detect_positive", INFINITY), is("detect_negative", -INFINITY)})};
}

Values shift(OnnxNode& node) {
  node.required<std::string>("direction");
  return {node.builder().apply(
      node.word("direction", {"LEFT", "RIGHT"}) == "LEFT" ? ShiftLeft : ShiftRight,
      node.all_inputs())};
}

Values invert_bits(OnnxNode& node) {
  return {node.builder().apply(Subtract, node.builder().apply(Negate, {node.input(0)}), 1)};
}

Values bit_cast(OnnxNode& node) {
  const DType to = node.result_of_type(node.required<int64_t>("to"));
  require(!node.narrow_type(0) && !node.result_meaning().narrow,
          "the bits of types of less than a byte are not supported");
  Builder& builder = node.builder();
  const std::optional<compose::SmallFloat> from = node.meaning_of(0).small_float;
  const std::optional<compose::SmallFloat> small = node.result_meaning().small_float;
  const Value bits = builder.add(op::BitCast{small ? DType::UInt8 : to},
                                 {from ? encode(builder, node.input(0), *from) : node.input(0)});
  return {small ? decode(builder, bits, *small) : bits};
}

Value cast_to(OnnxNode& node, DType dtype) {
  Builder& builder = node.builder();
  const Meaning& meaning = node.result_meaning();
  require(meaning.is_text == node.meaning_of(0).is_text,
          "casts between strings and numbers are not supported");
  const bool saturates = node.flag("saturate", true);
  const std::string mode = node.word("round_mode", {"up", "down", "nearest"});
  if (meaning.small_float) {
    using enum compose::PowerRounding;
    return round_to(builder, node.input(0), *meaning.small_float, saturates,
                    mode == "up" ? Up : (mode == "down" ? Down : Nearest));
  }
  const std::optional<NarrowInteger> narrow = meaning.narrow;
  if (!narrow) return builder.cast(node.input(0), dtype);
  if (is_float(builder.dtype(node.input(0)))) {
    const compose::Term whole = compose::Term{&builder, node.input(0)}.cast(DType::Int32);
    const compose::Term nearest = whole.apply(Max, whole.of(Formula(narrow->lowest)))
                                      .apply(Min, whole.of(Formula(narrow->highest())));
    return whole.equals(nearest).picks(whole, whole.of(0)).cast(dtype).value;
  }
  // The higher bits are dropped.
  const Value code =
      builder.apply(Subtract, builder.cast(node.input(0), DType::Int32), Formula(narrow->lowest));
  const Value kept = builder.apply(And, code, Formula(narrow->highest() - narrow->lowest));
  return builder.cast(builder.apply(Add, kept, Formula(narrow->lowest)), dtype);
}

Values cast(OnnxNode& node) {
  return {cast_to(node, node.result_of_type(node.required<int64_t>("to")))};
}
Values cast_like(OnnxNode& node) { return {cast_to(node, node.result_like(1))}; }

constexpr Operator kArithmeticOperators[] = {
    {"Abs", direct<Abs>},
    {"Acos", unary<compose::acos>},
    {"Acosh", unary<compose::acosh>},
    {"Add", direct<Add>},
    {"And", direct<And>},
    {"Asin", unary<compose::asin>},
    {"Asinh", unary<compose::asinh>},
    {"Atan", unary<compose::atan>},
    {"Atanh", unary<compose::atanh>},
    {"BitCast", bit_cast, kOwnTypes},
    {"BitShift", shift},
    {"BitwiseAnd", direct<And>},
    {"BitwiseNot", invert_bits},
    {"BitwiseOr", direct<Or>},
    {"BitwiseXor", direct<Xor>},
    {"Cast", cast, kOwnTypes},
    {"CastLike", cast_like, kOwnTypes},
    {"Ceil", direct<Ceil>},
    {"Cos", direct<Cos>},
    {"Cosh", unary<compose::cosh>},
    {"Div", direct<Divide>},
    {"Equal", direct<Equal>},
    {"Erf", direct<Erf>},
    {"Exp", direct<Exp>},
    {"Expm1", direct<Expm1>},
    {"Floor", direct<Floor>},
    {"Greater", swapped<Less>},
    {"GreaterOrEqual", swapped<LessEqual>},
    {"IsInf", is_infinite},
    {"IsNaN", unary<compose::is_nan>},
    {"Less", direct<Less>},
    {"LessOrEqual", direct<LessEqual>},
    {"Log", direct<Log>},
    {"Log1p", unary<compose::log1p>},
    {"Max", variadic<Max>},
    {"Mean", mean},
    {"Min", variadic<Min>},
    {"Mod", modulo},
    {"Mul", direct<Multiply>},
    {"Neg", direct<Negate>},
    {"Not", direct<Not>},
    {"Or", direct<Or>},
    {"Pow", power},
    {"Reciprocal", unary<compose::reciprocal>},
    {"Round", direct<Round>},
    {"Sigmoid", direct<Sigmoid>},
    {"Sign", unary<compose::sign>},
    {"Sin", direct<Sin>},
    {"Sinh", unary<compose::sinh>},
    {"Softplus", direct<Softplus>},
    {"Sqrt", direct<Sqrt>},
    {"Sub", direct<Subtract>},
    {"Sum", variadic<Add>},
    {"Tan", unary<compose::tan>},
    {"Tanh", direct<Tanh>},
    {"Where", direct<Select>, 1},
    {"Xor", direct<Xor>},
};

}  // namespace

std::span<const Operator> arithmetic_operators() { return kArithmeticOperators; }

}  // namespace nncc::onnx_import
