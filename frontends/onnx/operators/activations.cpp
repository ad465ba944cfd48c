#include "frontends/compose/activations.h"
#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;

Values relu(OnnxNode& node) { return {node.builder().apply(Max, node.input(0), 0)}; }

Values leaky_relu(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  return {compose::leaky_relu(builder, x, builder.scalar(x, node.real("alpha", 0.01)))};
}

Values prelu(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const Value slope = node.input(1);
  require(broadcast_shapes(builder.shape(x), builder.shape(slope)) == builder.shape(x),
          "the slope is larger than the input");
  return {compose::leaky_relu(builder, x, slope)};
}

Values clip(OnnxNode& node) {
  Builder& builder = node.builder();
  Value x = node.input(0);
  if (node.opset() < 11) {
    constexpr double kLargest = std::numeric_limits<float>::max();
    return {compose::clip(builder, x, node.real("min", -kLargest), node.real("max", kLargest))};
  }
  for (const size_t index : {1, 2}) {
    const std::optional<Value> bound = node.optional_input(index);
    if (!bound || builder.type(*bound).is_empty()) continue;
    x = builder.apply(index == 1 ? Max : Min, {x, builder.reshape(*bound, {})});
  }
  return {x};
}

Values hard_sigmoid(OnnxNode& node) {
  return {compose::hard_sigmoid(node.builder(), node.input(0), node.real("alpha", 0.2),
                                node.real("beta", 0.5))};
}

Values swish(OnnxNode& node) {
  return {compose::swish(node.builder(), node.input(0), node.real("alpha", 1))};
}

Values elu(OnnxNode& node) {
  return {compose::elu(node.builder(), node.input(0), node.real("alpha", 1))};
}

Values selu(OnnxNode& node) {
  const Value x = node.input(0);
  const Value unscaled = compose::elu(node.builder(), x, node.real("alpha", compose::kSeluAlpha));
  return {node.builder().apply(Multiply, unscaled, node.real("gamma", compose::kSeluScale))};
}

Values gelu(OnnxNode& node) {
  return {compose::gelu(node.builder(), node.input(0),
                        node.word("approximate", {"none", "tanh"}) == "tanh")};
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

template <Values (*kGate)(OnnxNode&)>
Values gated(OnnxNode& node) {
  return {node.builder().apply(Multiply, {kGate(node)[0], node.input(1)})};
}

Values celu(OnnxNode& node) {
  return {compose::celu(node.builder(), node.input(0), node.real("alpha", 1))};
}

Values thresholded_relu(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  return {builder.apply(Select, {builder.apply(Less, {builder.scalar(x, node.real("alpha", 1)), x}),
                                 x, builder.scalar(x, 0)})};
}

Values shrink(OnnxNode& node) {
  Builder& builder = node.builder();
  const DType dtype = builder.dtype(node.input(0));
  const Value x = builder.cast(node.input(0), is_float(dtype) ? dtype : DType::Float64);
  const double bias = node.real("bias", 0);
  const double bound = node.real("lambd", 0.5);
  const Value upper =
      builder.apply(Select, {builder.apply(Less, {builder.scalar(x, bound), x}),
                             builder.apply(Subtract, x, bias), builder.scalar(x, 0)});
  return {builder.cast(
      builder.apply(Select, {builder.apply(Less, x, -bound), builder.apply(Add, x, bias), upper}),
      dtype)};
}

constexpr Operator kActivationOperators[] = {
    {"Celu", celu},
    {"Clip", clip},
    {"Dropout", dropout},
    {"Elu", elu},
    {"GeGLU", gated<gelu>},
    {"Gelu", gelu},
    {"HardSigmoid", hard_sigmoid},
    {"HardSwish", unary<compose::hard_swish>},
    {"LeakyRelu", leaky_relu},
    {"Mish", unary<compose::mish>},
    {"PRelu", prelu},
    {"Relu", relu},
    {"Selu", selu},
    {"Shrink", shrink},
    {"Softsign", unary<compose::softsign>},
    {"SwiGLU", gated<swish>},
    {"Swish", swish},
    {"ThresholdedRelu", thresholded_relu},
};

}  // namespace

std::span<const Operator> activation_operators() { return kActivationOperators; }

}  // namespace nncc::onnx_import
