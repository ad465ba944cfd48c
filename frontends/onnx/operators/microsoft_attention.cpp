// ONNX Runtime's own operators for attention.

#include "frontends/compose/attention.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;

/// Broadcasts to [batch, heads, queries, keys], which are `sizes`. `mask` has 0 for each key that
/// is padding, and may be a square for the longest sequence. Or it is where each sequence ends, and
/// then maybe where each starts, or where each would start if they were packed.
Value unmasked_keys(Builder& builder, Value mask, const Shape& sizes) {
  const Shape given = builder.shape(mask);
  if (given.size() == 2 || given.size() == 3) {
    return builder.apply(Less,
                         {builder.scalar(mask, 0),
                          compose::insert_axes(builder, mask, iota(1, 5 - std::ssize(given)))});
  }
  if (given.size() == 4) {
    const Value rows = builder.slice(mask, 2, sizes[3] - sizes[2], sizes[2]);
    return builder.apply(Less, {builder.scalar(mask, 0), builder.slice(rows, 3, 0, sizes[3])});
  }
  require(
      given == Shape{sizes[0]} || given == Shape{2 * sizes[0]} || given == Shape{3 * sizes[0] + 2},
      "a mask of shape {} is not supported", given);
  const Value keys = compose::positions(builder, sizes[3], 0, 1, builder.dtype(mask));
  const auto bounds = [&](const Formula& first) {
    return compose::insert_axes(builder, builder.slice(mask, 0, first, sizes[0]), {1, 2, 3});
  };
  const Value is_before_end = builder.apply(Less, {keys, bounds(0)});
  if (given[0] != 2 * sizes[0]) return is_before_end;
  return builder.apply(And, {is_before_end, builder.apply(LessEqual, {bounds(sizes[0]), keys})});
}

/// The first `past` keys are from earlier runs.
Value attend(OnnxNode& node, const Values& heads, std::optional<Value> mask, const Formula& past) {
  Builder& builder = node.builder();
  std::optional<double> scale = node.attribute<double>("scale");
  if (scale == 0) scale.reset();
  Value scores = node.plus_input(compose::attention_scores(builder, heads[0], heads[1], scale), 5);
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

Values packed_attention(OnnxNode& node) {
  const Value all = node.plus_input(node.builder().matmul(node.input(0), node.input(1)), 2);
  return node.import_with(attend_to_projections,
                          {all, std::nullopt, std::nullopt, node.optional_input(3),
                           node.optional_input(4), node.optional_input(5)});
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

Values microsoft_rotary_embedding(OnnxNode& node) {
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
  const Value result = compose::rotate(builder, heads, node.rows_of(2, places),
                                       node.rows_of(3, places), node.flag("interleaved"));
  return {builder.rank(x) == 4 ? result : compose::join_heads(builder, result)};
}

constexpr Operator kMicrosoftAttentionOperators[] = {
    {"Attention", packed_attention},
    {"GroupQueryAttention", group_query_attention},
    {"MultiHeadAttention", multi_head_attention},
    {"RotaryEmbedding", microsoft_rotary_embedding},
};

}  // namespace

Values attend_to_projections(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value all = node.input(0);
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

std::span<const Operator> microsoft_attention_operators() { return kMicrosoftAttentionOperators; }

}  // namespace nncc::onnx_import
