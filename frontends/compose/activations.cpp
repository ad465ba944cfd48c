#include "frontends/compose/activations.h"

#include <numbers>

#include "frontends/compose/term.h"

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
  // In float64, where 1/6 is rounded down, an FMA would miss the 0 at -3.
  const ScalarOp times = builder.dtype(x) == DType::Float32 ? MultiplyLoosely : Multiply;
  return clip(builder, builder.apply(Add, builder.apply(times, x, slope), offset), 0, 1);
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
  const Term t{&builder, x};
  return where_negative(builder, x, (t.apply(Expm1) * alpha).value);
}

Value celu(Builder& builder, Value x, double alpha) {
  const Term t{&builder, x};
  return where_negative(builder, x, ((t / alpha).apply(Expm1) * alpha).value);
}

Value mish(Builder& builder, Value x) {
  const Term t{&builder, x};
  return (t * t.apply(Softplus).apply(Tanh)).value;
}

// Neither form adds 1 to a curve that nears -1, which would leave nothing of the lower tail.
Value gelu(Builder& builder, Value x, bool by_tanh) {
  const Term t{&builder, x};
  if (!by_tanh) return (t * t.apply(NormalCdf)).value;
  constexpr double kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Term cubic = t * ((t * t).apply(MultiplyLoosely, t.of(0.044715 * kSlope)) + kSlope);
  return (t * cubic.apply(Sigmoid)).value;
}

}  // namespace nncc::compose
