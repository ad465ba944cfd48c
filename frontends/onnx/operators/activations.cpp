#include <numbers>

#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;

Value where_negative(Builder& builder, Value x, Value replacement) {
  return builder.apply(Select, {builder.apply(Less, x, 0), replacement, x});
}

Value hard_sigmoid_of(Builder& builder, Value x, double alpha, double beta) {
  const Value line = builder.apply(Add, builder.apply(Multiply, x, alpha), beta);
  return builder.apply(Min, builder.apply(Max, line, 0), 1);
}

/// alpha * (exp(exponent) - 1) where x is negative.
Value elu_of(Builder& builder, Value x, Value exponent, double alpha) {
  const Value tail = builder.apply(Subtract, builder.apply(Exp, {exponent}), 1);
  return where_negative(builder, x, builder.apply(Multiply, tail, alpha));
}

Values relu(OnnxNode& node) { return {node.builder().apply(Max, node.input(0), 0)}; }

Values leaky_relu(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  return {where_negative(builder, x, builder.apply(Multiply, x, node.real("alpha", 0.01)))};
}

Values prelu(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const Value slope = node.input(1);
  require(broadcast_shapes(builder.shape(x), builder.shape(slope)) == builder.shape(x),
          "the slope is larger than the input");
  return {where_negative(builder, x, builder.apply(Multiply, {x, slope}))};
}

Values clip(OnnxNode& node) {
  Builder& builder = node.builder();
  Value x = node.input(0);
  if (node.opset() < 11) {
    constexpr double kLargest = std::numeric_limits<float>::max();
    return {builder.apply(Min, builder.apply(Max, x, node.real("min", -kLargest)),
                          node.real("max", kLargest))};
  }
  for (const size_t index : {1, 2}) {
    const std::optional<Value> bound = node.optional_input(index);
    if (!bound || builder.type(*bound).is_empty()) continue;
    x = builder.apply(index == 1 ? Max : Min, {x, builder.reshape(*bound, {})});
  }
  return {x};
}

Values hard_sigmoid(OnnxNode& node) {
  return {hard_sigmoid_of(node.builder(), node.input(0), node.real("alpha", 0.2),
                          node.real("beta", 0.5))};
}

Values hard_swish(OnnxNode& node) {
  const Value x = node.input(0);
  return {node.builder().apply(Multiply, {x, hard_sigmoid_of(node.builder(), x, 1.0 / 6, 0.5)})};
}

Values swish(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  return {builder.apply(
      Multiply, {x, builder.apply(Sigmoid, {builder.apply(Multiply, x, node.real("alpha", 1))})})};
}

Values mish(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  return {builder.apply(Multiply, {x, builder.apply(Tanh, {builder.apply(Softplus, {x})})})};
}

Values elu(OnnxNode& node) {
  return {elu_of(node.builder(), node.input(0), node.input(0), node.real("alpha", 1))};
}

Values selu(OnnxNode& node) {
  const Value x = node.input(0);
  const Value unscaled =
      elu_of(node.builder(), x, x, node.real("alpha", 1.67326319217681884765625));
  return {node.builder().apply(Multiply, unscaled, node.real("gamma", 1.05070102214813232421875))};
}

Values gelu(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  Value curve;
  if (node.word("approximate", {"none", "tanh"}) == "tanh") {
    const Value cubic =
        builder.apply(Add, {x, builder.apply(Multiply, builder.apply(Power, x, 3), 0.044715)});
    curve = builder.apply(
        Tanh, {builder.apply(Multiply, cubic, std::numbers::sqrt2 * std::numbers::inv_sqrtpi)});
  } else {
    curve = builder.apply(Erf, {builder.apply(Multiply, x, std::numbers::sqrt2 / 2)});
  }
  return {builder.apply(Multiply, {builder.apply(Multiply, x, 0.5), builder.apply(Add, curve, 1)})};
}

Values dropout(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  if (node.opset() < 12) {
    node.ignore("ratio");
  } else {
    node.ignore("seed");
    node.optional_input(1);
    if (const std::optional<Tensor> training = node.optional_constant_input(2);
        training && training->reals()[0] != 0) {
      const std::optional<Tensor> ratio = node.optional_constant_input(1);
      if (!ratio || ratio->reals()[0] != 0)
        throw UserError("dropout is in training mode", "export the model in inference mode");
    }
  }
  if (!node.has_output(1)) return {x};
  const Tensor kept = Tensor::scalar(node.opset() < 10 ? builder.dtype(x) : DType::Bool, 1);
  return {x, builder.broadcast(builder.constant(kept), builder.shape(x))};
}

constexpr Operator kOperators[] = {
    {"Clip", clip},
    {"Dropout", dropout},
    {"Elu", elu},
    {"Gelu", gelu},
    {"HardSigmoid", hard_sigmoid},
    {"HardSwish", hard_swish},
    {"LeakyRelu", leaky_relu},
    {"Mish", mish},
    {"PRelu", prelu},
    {"Relu", relu},
    {"Selu", selu},
    {"Swish", swish},
};

}  // namespace

std::span<const Operator> activation_operators() { return kOperators; }

}  // namespace nncc::onnx_import
