// What ONNX Runtime's optimizers leave in a file.

#include "frontends/compose/activations.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;

Value activate(OnnxNode& node, Value x, const std::vector<double>& parameters) {
  Builder& builder = node.builder();
  const std::string name = node.attribute<std::string>("activation").value_or("");
  const auto parameter = [&](size_t index) {
    require(index < parameters.size(), "the activation {} lacks a parameter", in_quotes(name));
    return parameters[index];
  };
  if (name.empty()) return x;
  if (name == "Relu") return builder.apply(Max, x, 0);
  if (name == "Tanh") return builder.apply(Tanh, {x});
  if (name == "Sigmoid") return builder.apply(Sigmoid, {x});
  if (name == "Softplus") return builder.apply(Softplus, {x});
  if (name == "Elu") return compose::elu(builder, x, parameter(0));
  if (name == "LeakyRelu") return compose::leaky_relu(builder, x, builder.scalar(x, parameter(0)));
  if (name == "Clip") return compose::clip(builder, x, parameter(0), parameter(1));
  if (name == "HardSigmoid") return compose::hard_sigmoid(builder, x, parameter(0), parameter(1));
  if (name == "HardSwish") return compose::hard_swish(builder, x);
  if (name == "Softsign") return compose::softsign(builder, x);
  if (name == "Celu") return compose::celu(builder, x, parameter(0));
  if (name == "Selu")
    return builder.apply(Multiply, compose::elu(builder, x, parameter(0)), parameter(1));
  if (name == "ThresholdedRelu")
    return builder.apply(Select, {builder.apply(Less, {builder.scalar(x, parameter(0)), x}), x,
                                  builder.scalar(x, 0)});
  if (name == "ScaledTanh" || name == "ParametricSoftplus")
    return builder.apply(Multiply,
                         builder.apply(name == "ScaledTanh" ? Tanh : Softplus,
                                       {builder.apply(Multiply, x, parameter(1))}),
                         parameter(0));
  fail("the fused activation {} is not supported", in_quotes(name));
}

Values fused_conv(OnnxNode& node) {
  return {activate(
      node, node.plus_input(find_operator("", "Conv")->import(node)[0], 3),
      node.attribute<std::vector<double>>("activation_params").value_or(std::vector<double>()))};
}

Values fused_gemm(OnnxNode& node) {
  std::vector<double> parameters;
  for (const char* name : {"activation_alpha", "activation_beta", "activation_gamma"}) {
    if (const std::optional<double> value = node.attribute<double>(name))
      parameters.push_back(*value);
  }
  return {activate(node, find_operator("", "Gemm")->import(node)[0], parameters)};
}

Values fused_matmul(OnnxNode& node) {
  Builder& builder = node.builder();
  const auto operand = [&](size_t index, std::string_view name) {
    Value x = node.input(index);
    const int64_t rank = builder.rank(x);
    if (node.flag(fmt::format("transBatch{}", name)) && rank > 2)
      x = compose::move_axis(builder, x, 0, rank - 2);
    return node.flag(fmt::format("trans{}", name)) && rank > 1 ? compose::swap_last_axes(builder, x)
                                                               : x;
  };
  const Value left = operand(0, "A");
  return {builder.apply(Multiply, builder.matmul(left, operand(1, "B")), node.real("alpha", 1))};
}

template <bool kByTanh>
Values gelu(OnnxNode& node) {
  return {compose::gelu(node.builder(), node.plus_input(node.input(0), 1), kByTanh)};
}

Values microsoft_grid_sample(OnnxNode& node) {
  return find_operator("", "GridSample")->import(node);
}

Values quick_gelu(OnnxNode& node) {
  return {compose::swish(node.builder(), node.input(0), node.real("alpha", 1.702))};
}

Value normalize(OnnxNode& node, Value x, size_t scale_index, bool centres) {
  Builder& builder = node.builder();
  const Value normalized = builder.add(op::Normalize{node.real("epsilon", 1e-12), centres}, {x});
  const Value scaled = builder.apply(Multiply, {normalized, node.input(scale_index)});
  return centres ? node.plus_input(scaled, scale_index + 1) : scaled;
}

/// The two outputs between are for training.
template <bool kCentres>
Values skip_normalization(OnnxNode& node) {
  require(!node.has_output(1) && !node.has_output(2), "its mean and variance are not supported");
  const Value sum = node.plus_input(node.plus_input(node.input(0), kCentres ? 4 : 3), 1);
  return {normalize(node, sum, 2, kCentres), sum, sum, sum};
}

Values embed_and_normalize(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value words = node.input(0);
  require(builder.rank(words) == 2, "expected [batch, tokens], and got shape {}",
          builder.shape(words));
  const Value places =
      node.optional_input(8).value_or(compose::positions(builder, builder.shape(words)[1], 1, 2));
  Value sum = builder.apply(Add, {node.rows_of(2, words), node.rows_of(3, places)});
  if (const std::optional<Value> segments = node.optional_input(1))
    sum = builder.apply(Add, {sum, node.rows_of(4, *segments)});
  node.ignore("mask_index_type");
  const Value mask = node.optional_input(7).value_or(
      builder.broadcast(builder.scalar(words, 0), builder.shape(words)));
  const Value lengths =
      builder.reduce(Add, builder.cast(builder.apply(Equal, mask, 1), DType::Int32), {1});
  return {normalize(node, sum, 5, true), compose::drop_axes(builder, lengths, {1}), sum};
}

constexpr Operator kMicrosoftOperators[] = {
    {"BiasGelu", gelu<false>},
    {"EmbedLayerNormalization", embed_and_normalize, 2},
    {"FastGelu", gelu<true>},
    {"FusedConv", fused_conv},
    {"FusedGemm", fused_gemm},
    {"FusedMatMul", fused_matmul},
    {"Gelu", gelu<false>},
    {"GridSample", microsoft_grid_sample},
    {"QuickGelu", quick_gelu},
    {"SkipLayerNormalization", skip_normalization<true>},
    {"SkipSimplifiedLayerNormalization", skip_normalization<false>},
};

}  // namespace

std::span<const Operator> microsoft_operators() { return kMicrosoftOperators; }

}  // namespace nncc::onnx_import
