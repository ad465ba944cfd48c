#include "frontends/compose/activations.h"

#include <numbers>

namespace nncc::compose {
namespace {

using enum ScalarOp;

Value where_negative(Builder& builder, Value x, Value replacement) {
  return builder.apply(Select, {builder.apply(Less, x, 0), replacement, x});
}

}  // namespace

Value clip(Builder& builder, Value x, double lowest, double highest) {
  return builder.apply(Min, builder.apply(Max, x, lowest), highest);
}

Value leaky_relu(Builder& builder, Value x, Value slope) {
  return where_negative(builder, x, builder.apply(Multiply, {x, slope}));
}

Value hard_sigmoid(Builder& builder, Value x, double slope, double offset) {
  return clip(builder, builder.apply(Add, builder.apply(Multiply, x, slope), offset), 0, 1);
}

Value hard_swish(Builder& builder, Value x) {
  return builder.apply(Multiply, {x, hard_sigmoid(builder, x, 1.0 / 6, 0.5)});
}

Value swish(Builder& builder, Value x, double alpha) {
  return builder.apply(Multiply, {x, builder.apply(Sigmoid, {builder.apply(Multiply, x, alpha)})});
}

Value softsign(Builder& builder, Value x) {
  return builder.apply(Divide, {x, builder.apply(Add, builder.apply(Abs, {x}), 1)});
}

Value elu(Builder& builder, Value x, double alpha) {
  const Value tail = builder.apply(Subtract, builder.apply(Exp, {x}), 1);
  return where_negative(builder, x, builder.apply(Multiply, tail, alpha));
}

Value gelu(Builder& builder, Value x, bool by_tanh) {
  Value curve;
  if (by_tanh) {
    const Value cubic =
        builder.apply(Add, {x, builder.apply(Multiply, builder.apply(Power, x, 3), 0.044715)});
    curve = builder.apply(
        Tanh, {builder.apply(Multiply, cubic, std::numbers::sqrt2 * std::numbers::inv_sqrtpi)});
  } else {
    curve = builder.apply(Erf, {builder.apply(Multiply, x, std::numbers::sqrt2 / 2)});
  }
  return builder.apply(Multiply, {builder.apply(Multiply, x, 0.5), builder.apply(Add, curve, 1)});
}

}  // namespace nncc::compose
