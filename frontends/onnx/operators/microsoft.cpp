// What ONNX Runtime's optimizers leave in a file.

#include "frontends/compose/activations.h"
#include "frontends/compose/attention.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;

Value plus_input(OnnxNode& node, Value x, size_t index) {
  const std::optional<Value> addend = node.optional_input(index);
  return addend ? node.builder().apply(Add, {x, *addend}) : x;
}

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
  fail("the fused activation {} is not supported", in_quotes(name));
}

Values fused_conv(OnnxNode& node) {
  return {activate(
      node, plus_input(node, find_operator("", "Conv")->import(node)[0], 3),
      node.attribute<std::vector<double>>("activation_params").value_or(std::vector<double>()))};
}

Values fused_gemm(OnnxNode& node) {
  std::vector<double> parameters;
  for (const char* name : {"activation_alpha", "activation_beta"}) {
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
  return {compose::gelu(node.builder(), plus_input(node, node.input(0), 1), kByTanh)};
}

Values quick_gelu(OnnxNode& node) {
  return {compose::swish(node.builder(), node.input(0), node.real("alpha", 1.702))};
}

Value normalize(OnnxNode& node, Value x, size_t scale_index, bool centres) {
  Builder& builder = node.builder();
  const Value normalized = builder.add(op::Normalize{node.real("epsilon", 1e-12), centres}, {x});
  const Value scaled = builder.apply(Multiply, {normalized, node.input(scale_index)});
  return centres ? plus_input(node, scaled, scale_index + 1) : scaled;
}

/// The two outputs between are for training.
template <bool kCentres>
Values skip_normalization(OnnxNode& node) {
  require(!node.has_output(1) && !node.has_output(2), "its mean and variance are not supported");
  const Value sum = plus_input(node, plus_input(node, node.input(0), kCentres ? 4 : 3), 1);
  return {normalize(node, sum, 2, kCentres), sum, sum, sum};
}

Values embed_and_normalize(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value words = node.input(0);
  require(builder.rank(words) == 2, "expected [batch, tokens], and got shape {}",
          builder.shape(words));
  const Value places =
      node.optional_input(8).value_or(compose::positions(builder, builder.shape(words)[1], 1, 2));
  Value sum = builder.apply(
      Add, {builder.gather(node.input(2), words, 0), builder.gather(node.input(3), places, 0)});
  if (const std::optional<Value> segments = node.optional_input(1))
    sum = builder.apply(Add, {sum, builder.gather(node.input(4), *segments, 0)});
  node.ignore("mask_index_type");
  const Value mask = node.optional_input(7).value_or(
      builder.broadcast(builder.scalar(words, 0), builder.shape(words)));
  const Value lengths =
      builder.reduce(Add, builder.cast(builder.apply(Equal, mask, 1), DType::Int32), {1});
  return {normalize(node, sum, 5, true), compose::drop_axes(builder, lengths, {1}), sum};
}

/// `mask` is a length for each sequence, or has 0 for each key that is padding.
Value attend(OnnxNode& node, const Values& heads, std::optional<Value> mask, size_t bias_index) {
  Builder& builder = node.builder();
  std::optional<double> scale = node.attribute<double>("scale");
  if (scale == 0) scale.reset();
  Value scores =
      plus_input(node, compose::attention_scores(builder, heads[0], heads[1], scale), bias_index);
  const Shape sizes = builder.shape(scores);
  const Value filter = builder.scalar(scores, node.real("mask_filter_value", -10000));
  if (mask) {
    const Shape given = builder.shape(*mask);
    require(given == Shape{sizes[0]} || given.size() == 2 || given.size() == 3,
            "a mask of shape {} is not supported", given);
    const Value wide = compose::insert_axes(builder, *mask, iota(1, 5 - std::ssize(given)));
    const Value least = given.size() == 1
                            ? compose::positions(builder, sizes[3], 0, 1, builder.dtype(wide))
                            : builder.scalar(wide, 0);
    scores =
        builder.apply(Add, {scores, builder.apply(Select, {builder.apply(Less, {least, wide}),
                                                           builder.scalar(scores, 0), filter})});
  }
  if (node.flag("unidirectional")) {
    const Value is_seen = builder.apply(
        LessEqual, compose::key_distances(builder, sizes[2], sizes[3]), sizes[3] - sizes[2]);
    scores = builder.apply(
        Select, {is_seen, scores, builder.scalar(scores, std::numeric_limits<float>::lowest())});
  }
  return compose::join_heads(builder,
                             builder.matmul(builder.add(op::Softmax{3}, {scores}), heads[2]));
}

Values attention(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value all = plus_input(node, builder.matmul(node.input(0), node.input(1)), 2);
  const Ints widths = node.attribute<Ints>("qkv_hidden_sizes")
                          .value_or(Ints(3, builder.shape(all).back().value() / 3));
  require(widths.size() == 3, "qkv_hidden_sizes is {}", widths);
  require(!node.flag("do_rotary") && !node.flag("past_present_share_buffer"),
          "rotary embeddings and shared buffers are not supported");
  Values heads =
      compose::split(builder, all, builder.rank(all) - 1, {widths.begin(), widths.end()});
  for (Value& part : heads)
    part = compose::split_heads(builder, part, node.required<int64_t>("num_heads"));
  Values present;
  for (const int64_t part : {1, 2}) {
    if (const std::optional<Value> past = node.optional_input(4))
      heads[part] = builder.concat(
          {compose::drop_axes(builder, builder.slice(*past, 0, part - 1, 1), {0}), heads[part]}, 2);
    present.push_back(compose::insert_axes(builder, heads[part], {0}));
  }
  Values results = {attend(node, heads, node.optional_input(3), 5)};
  if (node.has_output(1)) results.push_back(builder.concat(present, 0));
  return results;
}

Values multi_head_attention(OnnxNode& node) {
  Builder& builder = node.builder();
  Values heads;
  Formula bias_start;
  for (size_t part = 0; part < 3; ++part) {
    Value x = node.input(part);
    // Keys and values that are heads already have their bias.
    if (part == 0 || builder.rank(x) != 4) {
      const Dim width = builder.shape(x)[normalize_axis(2, builder.rank(x))];
      if (const std::optional<Value> bias = node.optional_input(3))
        x = builder.apply(
            Add,
            {x, builder.slice(*bias, 0, std::exchange(bias_start, bias_start + width), width)});
      x = compose::split_heads(builder, x, node.required<int64_t>("num_heads"));
    }
    const std::optional<Value> past = part > 0 ? node.optional_input(5 + part) : std::nullopt;
    heads.push_back(past ? builder.concat({*past, x}, 2) : x);
  }
  return {attend(node, heads, node.optional_input(4), 5), heads[1], heads[2]};
}

Values rotary_embedding(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  require(builder.rank(node.input(2)) == 2 && builder.rank(x) >= 3 &&
              !node.flag("is_packed_batching") && node.real("scale", 1) == 1,
          "this form of it is not supported");
  const int64_t turned = 2 * builder.shape(node.input(2))[1].value();
  const int64_t stated = node.integer("rotary_embedding_dim", 0);
  require(turned > 0 && (stated == 0 || stated == turned),
          "rotary_embedding_dim does not fit its tables");
  const int64_t count = node.integer("num_heads", 0);
  const Value heads =
      builder.rank(x) == 4
          ? x
          : compose::split_heads(builder, x,
                                 count > 0 ? count : builder.shape(x)[2].value() / turned);
  Value places = node.input(1);
  // A single position is that of the first token.
  if (builder.rank(places) < 2)
    places = builder.apply(Add, {places, compose::positions(builder, builder.shape(heads)[2], 1, 2,
                                                            builder.dtype(places))});
  const Value result =
      compose::rotate(builder, heads, builder.gather(node.input(2), places, 0),
                      builder.gather(node.input(3), places, 0), node.flag("interleaved"));
  return {builder.rank(x) == 4 ? result : compose::join_heads(builder, result)};
}

constexpr Operator kOperators[] = {
    {"Attention", attention},
    {"BiasGelu", gelu<false>},
    {"EmbedLayerNormalization", embed_and_normalize, 2},
    {"FastGelu", gelu<true>},
    {"FusedConv", fused_conv},
    {"FusedGemm", fused_gemm},
    {"FusedMatMul", fused_matmul},
    {"Gelu", gelu<false>},
    {"MultiHeadAttention", multi_head_attention},
    {"QuickGelu", quick_gelu},
    {"RotaryEmbedding", rotary_embedding},
    {"SkipLayerNormalization", skip_normalization<true>},
    {"SkipSimplifiedLayerNormalization", skip_normalization<false>},
};

}  // namespace

std::span<const Operator> microsoft_operators() { return kOperators; }

}  // namespace nncc::onnx_import
