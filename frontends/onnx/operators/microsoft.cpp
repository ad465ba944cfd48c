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

/// Of the table that is the input `index`. None counts from the end.
Value rows_of(OnnxNode& node, size_t index, Value rows) {
  Builder& builder = node.builder();
  const Value table = node.input(index);
  const Dim size = builder.shape(table)[normalize_axis(0, builder.rank(table))];
  return builder.gather(table, compose::not_negative(builder, rows, size), 0);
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
  Value sum = builder.apply(Add, {rows_of(node, 2, words), rows_of(node, 3, places)});
  if (const std::optional<Value> segments = node.optional_input(1))
    sum = builder.apply(Add, {sum, rows_of(node, 4, *segments)});
  node.ignore("mask_index_type");
  const Value mask = node.optional_input(7).value_or(
      builder.broadcast(builder.scalar(words, 0), builder.shape(words)));
  const Value lengths =
      builder.reduce(Add, builder.cast(builder.apply(Equal, mask, 1), DType::Int32), {1});
  return {normalize(node, sum, 5, true), compose::drop_axes(builder, lengths, {1}), sum};
}

/// Broadcasts to [batch, heads, queries, keys], which are `sizes`. `mask` has 0 for each key that
/// is padding, or is where each sequence ends, and then maybe where each starts.
Value unmasked_keys(Builder& builder, Value mask, const Shape& sizes) {
  const Shape given = builder.shape(mask);
  if (given.size() == 2 || given.size() == 3) {
    return builder.apply(Less,
                         {builder.scalar(mask, 0),
                          compose::insert_axes(builder, mask, iota(1, 5 - std::ssize(given)))});
  }
  require(given == Shape{sizes[0]} || given == Shape{2 * sizes[0]},
          "a mask of shape {} is not supported", given);
  const Value keys = compose::positions(builder, sizes[3], 0, 1, builder.dtype(mask));
  const auto bounds = [&](const Formula& first) {
    return compose::insert_axes(builder, builder.slice(mask, 0, first, sizes[0]), {1, 2, 3});
  };
  const Value is_before_end = builder.apply(Less, {keys, bounds(0)});
  if (given[0] == sizes[0]) return is_before_end;
  return builder.apply(And, {is_before_end, builder.apply(LessEqual, {bounds(sizes[0]), keys})});
}

/// The first `past` keys are from earlier runs.
Value attend(OnnxNode& node, const Values& heads, std::optional<Value> mask, const Formula& past) {
  Builder& builder = node.builder();
  std::optional<double> scale = node.attribute<double>("scale");
  if (scale == 0) scale.reset();
  Value scores = plus_input(node, compose::attention_scores(builder, heads[0], heads[1], scale), 5);
  const Shape sizes = builder.shape(scores);
  const Value filter = builder.scalar(scores, node.real("mask_filter_value", -10000));
  if (mask) {
    scores =
        builder.apply(Add, {scores, builder.apply(Select, {unmasked_keys(builder, *mask, sizes),
                                                           builder.scalar(scores, 0), filter})});
  }
  if (node.flag("unidirectional")) {
    // The first query goes with the first new key. The last sees all keys, however many follow.
    const Value is_last =
        builder.apply(Equal, compose::positions(builder, sizes[2], 0, 2), sizes[2] - 1);
    Value is_seen =
        builder.apply(LessEqual, compose::key_distances(builder, sizes[2], sizes[3]), past);
    if (past + sizes[2] != sizes[3]) is_seen = builder.apply(Or, {is_seen, is_last});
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
  Values results = {attend(node, heads, node.optional_input(3),
                           builder.shape(heads[1])[2] - builder.shape(heads[0])[2])};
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
  const std::optional<Value> past = node.optional_input(6);
  return {attend(node, heads, node.optional_input(4), past ? builder.shape(*past)[2] : Dim(0)),
          heads[1], heads[2]};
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
  const Value result = compose::rotate(builder, heads, rows_of(node, 2, places),
                                       rows_of(node, 3, places), node.flag("interleaved"));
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
