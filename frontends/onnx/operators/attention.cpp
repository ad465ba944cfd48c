#include "frontends/compose/attention.h"

#include <cmath>
#include <limits>

#include "frontends/compose/loop.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;
constexpr double kMasked = -std::numeric_limits<double>::infinity();

Value as_heads(OnnxNode& node, Value x, std::string_view count) {
  const int64_t heads = node.integer(count, 0);
  return node.builder().rank(x) == 4 ? x : compose::split_heads(node.builder(), x, heads);
}

/// What the mask, causality, the windows and the valid lengths add to the scores, if anything.
std::optional<Value> attention_bias(OnnxNode& node, Value scores, const Dim& past_tokens) {
  Builder& builder = node.builder();
  const Dim queries = builder.shape(scores)[2];
  const Dim keys = builder.shape(scores)[3];
  std::optional<Value> bias;
  const auto allow_only = [&](Value allowed) {
    bias = builder.apply(Select, {allowed, bias.value_or(builder.scalar(scores, 0)),
                                  builder.scalar(scores, kMasked)});
  };
  if (const std::optional<Value> mask = node.optional_input(3)) {
    if (builder.dtype(*mask) == DType::Bool) allow_only(*mask);
    const Value given =
        builder.raise_rank(bias.value_or(builder.cast(*mask, builder.dtype(scores))), 4);
    bias = builder.pad_by(given, Formulas(4), {0, 0, 0, max(keys - builder.shape(given)[3], 0)},
                          op::PadMode::Constant, builder.scalar(scores, kMasked));
  }

  Value first_query = builder.integers(DType::Int32, {}, {past_tokens});
  if (const std::optional<Value> lengths = node.optional_input(6)) {
    const Value valid =
        builder.cast(compose::reshape_inferring(builder, *lengths, {-1, 1, 1, 1}), DType::Int32);
    first_query = builder.apply(Subtract, valid, queries);
    allow_only(builder.apply(Less, {compose::positions(builder, keys, 0, 1), valid}));
  }
  const auto limit = [&](int64_t most, bool is_ahead) {
    if (most < 0) return;
    const Value ahead =
        builder.apply(Subtract, {compose::key_distances(builder, queries, keys), first_query});
    allow_only(builder.apply(LessEqual, is_ahead ? ahead : builder.apply(Negate, {ahead}),
                             static_cast<double>(std::min(most, kMaxElements))));
  };
  limit(node.flag("is_causal") ? 0 : -1, true);
  limit(node.integer("right_window_size", -1), true);
  limit(node.integer("left_window_size", -1), false);
  return bias;
}

Values attention(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value queries = as_heads(node, node.input(0), "q_num_heads");
  Value keys = as_heads(node, node.input(1), "kv_num_heads");
  Value values = as_heads(node, node.input(2), "kv_num_heads");
  const Dim new_tokens = builder.shape(keys)[2];
  if (const std::optional<Value> past = node.optional_input(4)) {
    keys = builder.concat({*past, keys}, 2);
    values = builder.concat({node.input(5), values}, 2);
  }
  // The stages that the last output can show.
  Values stages = {
      compose::attention_scores(builder, queries, keys, node.attribute<double>("scale"))};
  const double cap = node.real("softcap", 0);
  stages.push_back(
      cap > 0 ? builder.apply(Multiply,
                              builder.apply(Tanh, {builder.apply(Divide, stages[0], cap)}), cap)
              : stages[0]);
  const std::optional<Value> bias =
      attention_bias(node, stages[1], builder.shape(keys)[2] - new_tokens);
  stages.push_back(bias ? builder.apply(Add, {stages[1], *bias}) : stages[1]);
  node.ignore("softmax_precision");
  Value weights = builder.add(op::Softmax{3}, {stages[2]});
  if (bias) {
    // A query that may see no key gives zeros.
    const Value most = builder.reduce(Max, *bias, {builder.rank(*bias) - 1});
    weights = builder.apply(
        Select, {builder.apply(Equal, most, kMasked), builder.scalar(weights, 0), weights});
  }
  stages.push_back(weights);
  const int64_t shown = node.integer("qk_matmul_output_mode", 0);
  require(shown >= 0 && shown < std::ssize(stages), "qk_matmul_output_mode is {}", shown);
  const Value result = builder.matmul(
      weights, compose::repeat_heads(builder, values, builder.shape(queries)[1].value()));
  return {builder.rank(node.input(0)) == 4 ? result : compose::join_heads(builder, result), keys,
          values, stages[shown]};
}

Values rotary_embedding(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value heads = as_heads(node, node.input(0), "num_heads");
  const int64_t turned = node.integer("rotary_embedding_dim", 0);
  const auto table = [&](size_t index) {
    const std::optional<Value> positions = node.optional_input(3);
    const Value rows =
        positions ? builder.gather(node.input(index), *positions, 0) : node.input(index);
    const int64_t pairs = (turned > 0 ? turned : builder.shape(heads)[3].value()) / 2;
    require(builder.rank(rows) == 3 && builder.shape(rows)[2] == pairs,
            "its tables have shape {}, and it turns {} pairs", builder.shape(node.input(index)),
            pairs);
    return rows;
  };
  const Value result =
      compose::rotate(builder, heads, table(1), table(2), node.flag("interleaved"));
  return {builder.rank(node.input(0)) == 4 ? result : compose::join_heads(builder, result)};
}

Values linear_attention(OnnxNode& node) {
  Builder& builder = node.builder();
  node.ignore("chunk_size");
  const auto heads_of = [&](size_t index, int64_t count) {
    return compose::split_heads(builder, node.wide_input(index), count);
  };
  const auto key_heads = node.required<int64_t>("kv_num_heads");
  const int64_t value_heads =
      node.integer("v_num_heads", 0) != 0 ? node.integer("v_num_heads", 0) : key_heads;
  const auto query_heads = node.required<int64_t>("q_num_heads");
  const int64_t output_heads = std::max(query_heads, value_heads);
  const Value queries = compose::repeat_heads(builder, heads_of(0, query_heads), output_heads);
  const Value keys = compose::repeat_heads(builder, heads_of(1, key_heads), value_heads);
  const Value values = heads_of(2, value_heads);
  const Shape sizes = builder.shape(keys);
  const std::string rule = node.word("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const Shape state_shape = {sizes[0], value_heads, sizes[3], builder.shape(values)[3]};
  const bool has_past = node.optional_input(3).has_value();
  const Value initial =
      builder.broadcast(has_past ? node.wide_input(3) : builder.scalar(keys, 0), state_shape);
  std::optional<Value> decay;
  std::optional<Value> rate;
  if (rule.starts_with("gated")) decay = builder.apply(Exp, {heads_of(4, value_heads)});
  if (rule.ends_with("delta"))
    rate =
        heads_of(5, builder.rank(node.input(5)) == 3 ? builder.shape(node.input(5))[2].value() : 0);

  const auto step = [&](const Formula& token, const Values& carried) -> Values {
    Value state = carried[0];
    // A loop is tried once even if it never runs.
    const auto row = [&](Value x) {
      return sizes[2] == 0 ? builder.pad(x, Ints(4, 0), {0, 0, 1, 0})
                           : builder.slice(x, 2, token, 1);
    };
    const auto column = [&](Value x) { return compose::swap_last_axes(builder, row(x)); };
    if (decay) state = builder.apply(Multiply, {state, column(*decay)});
    Value update = row(values);
    if (rate) {
      update = builder.apply(
          Multiply,
          {builder.apply(Subtract, {update, builder.matmul(row(keys), state)}), row(*rate)});
    }
    state = builder.apply(Add, {state, builder.apply(Multiply, {column(keys), update})});
    const Value seen =
        builder.matmul(row(queries), compose::repeat_heads(builder, state, output_heads));
    return {state, compose::drop_axes(builder, seen, {2}), state};
  };
  const Values results = compose::loop(builder, {sizes[2], {initial}, step});

  const double given_scale = node.real("scale", 0);
  const Value output = builder.apply(
      Multiply, compose::join_heads(builder, compose::move_axis(builder, results[1], 0, 2)),
      given_scale != 0 ? given_scale : 1 / std::sqrt(static_cast<double>(sizes[3].value())));
  const size_t like_state = has_past ? 3 : 0;
  return {node.narrowed_like(0, output), node.narrowed_like(like_state, results[0]),
          node.narrowed_like(like_state, compose::move_axis(builder, results[2], 0, 1))};
}

Values causal_conv(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const Shape sizes = builder.shape(x);
  require(sizes.size() == 3 && builder.rank(node.input(1)) == 3, "expected operands of rank 3");
  op::Conv conv{op::Window::plain(1), sizes[1].value()};
  conv.window.dilations = {node.integer("dilation", 1)};
  const int64_t kept = conv.window.span(0, builder.sizes(node.input(1))[2]) - 1;
  const Value past = builder.broadcast(node.optional_input(3).value_or(builder.scalar(x, 0)),
                                       {sizes[0], sizes[1], kept});
  const Value samples = builder.concat({past, x}, 2);
  const bool activates = node.word("activation", {"none", "silu", "swish"}) != "none";
  const std::optional<Value> bias = node.optional_input(2);
  if (sizes[2] == 0) return {x, past};
  Value y = builder.add(conv, {compose::to_channels_last(builder, samples),
                               builder.transpose(node.input(1), {2, 1, 0})});
  if (bias) y = builder.apply(Add, {y, *bias});
  if (activates) y = builder.apply(Multiply, {y, builder.apply(Sigmoid, {y})});
  return {compose::to_channels_first(builder, y), builder.slice(samples, 2, sizes[2], kept)};
}

Values grouped_matmul(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const Value groups = node.input(2);
  require(builder.rank(x) == 2 && builder.rank(node.input(1)) == 3 && builder.rank(groups) == 2,
          "expected operands of ranks 2, 3 and 2");
  const Value weights =
      node.flag("transB") ? compose::swap_last_axes(builder, node.input(1)) : node.input(1);
  Value result;
  // With few tokens their matrices are picked, and with many the products of all.
  if (element_count(builder.shape(groups)).typical() < builder.sizes(weights)[0]) {
    const Value rows = compose::insert_axes(builder, x, {1, 2});
    result =
        compose::drop_axes(builder, builder.matmul(rows, builder.gather(weights, groups, 0)), {2});
  } else {
    result = compose::gather_batched(
        builder, builder.transpose(builder.matmul(x, weights), {1, 0, 2}), groups, 1, 1);
  }
  const std::optional<Value> bias = node.optional_input(3);
  return {bias ? builder.apply(Add, {result, builder.gather(*bias, groups, 0)}) : result};
}

constexpr Operator kAttentionOperators[] = {
    {"Attention", attention},
    {"CausalConvWithState", causal_conv},
    {"GroupedMatMul", grouped_matmul},
    {"LinearAttention", linear_attention, kOwnTypes},
    {"RotaryEmbedding", rotary_embedding},
};

}  // namespace

std::span<const Operator> attention_operators() { return kAttentionOperators; }

}  // namespace nncc::onnx_import
