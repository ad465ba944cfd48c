#include <limits>

#include "frontends/compose/attention.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/compose/sizes.h"
#include "frontends/compose/term.h"
#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;
using compose::Term;

enum Input : uint8_t {
  kQueries,
  kKeys,
  kValues,
  kPastKeys,
  kPastValues,
  kLastPositions,
  kTotalLength,
  kCosines,
  kSines,
  kPositions,
  kBias,
  kSinks,
  kQueryNorm = 14,
  kKeyNorm,
};

/// Numbers that depend on the sequence of a batch are int32 [batch, 1].
class GroupQueryAttention {
 public:
  explicit GroupQueryAttention(OnnxNode& node) : node_(node), builder_(node.builder()) {
    for (const char* name : {"k_quant_type", "v_quant_type"}) node.word(name, {"NONE"});
    require(node.integer("kv_cache_bit_width", 0) == 0, "a quantized cache is not supported");
    require(node.integer("qk_output", 0) == 0, "its scores are not supported as an output");
    read_heads();
    // With a range of lengths, such a cache grows like any other.
    const std::optional<Value> past = given(kPastKeys);
    const Dim held = past ? builder_.shape(*past)[normalize_axis(2, builder_.rank(*past))] : Dim(0);
    evicts_ = node.flag("sliding_window_cache") && held.is_constant() && held != 0;
    evicts_ ? place_tokens_in_window(held) : place_tokens(held);
  }

  Values import() {
    for (const Input part : {kQueries, kKeys}) heads_[part] = rotated(normalized(part));
    const Value keys = cache_with(kPastKeys, heads_[kKeys]);
    const Value values = cache_with(kPastValues, heads_[kValues]);
    const Value result = builder_.matmul(weights_of(scores_of(keys)),
                                         compose::repeat_heads(builder_, values, query_heads_));
    return {compose::join_heads(builder_, result), kept_of(keys), kept_of(values)};
  }

 private:
  Term term(Value x) const { return {&builder_, x}; }
  Term number(const Formula& x) const { return term(builder_.integers(DType::Int32, {1, 1}, {x})); }
  Term steps(const Dim& count) const { return term(compose::positions(builder_, count, 1, 2)); }
  std::optional<Value> given(Input index) const {
    const std::optional<Value> x = node_.optional_input(index);
    return x && builder_.rank(*x) == 1 && builder_.type(*x).is_empty() ? std::nullopt : x;
  }

  void read_heads() {
    const Ints counts = {query_heads_, key_heads_, key_heads_};
    require(
        std::ranges::all_of(counts, [](int64_t count) { return count > 0 && count <= INT16_MAX; }),
        "it has {} heads", counts);
    if (given(kKeys)) {
      heads_ = {node_.input(kQueries), node_.input(kKeys), node_.input(kValues)};
    } else {
      given(kValues);
      const Value all = node_.input(kQueries);
      const Dim width = builder_.shape(all)[normalize_axis(2, builder_.rank(all))] /
                        (query_heads_ + 2 * key_heads_);
      heads_ = compose::split(builder_, all, 2,
                              {width * query_heads_, width * key_heads_, width * key_heads_});
    }
    for (size_t i = 0; i < heads_.size(); ++i)
      heads_[i] = compose::split_heads(builder_, heads_[i], counts[i]);
    const Shape sizes = builder_.shape(heads_[kQueries]);
    batch_ = sizes[0];
    tokens_ = sizes[2];
    for (const Input part : {kKeys, kValues})
      heads_[part] = builder_.expect(heads_[part], {batch_, key_heads_, tokens_, sizes[3]});
  }

  /// A cache either has exactly the earlier tokens, or room for all.
  void place_tokens(const Dim& held) {
    const Formulas totals = compose::clamped_integers(builder_, node_.input(kTotalLength), 0,
                                                      (held + tokens_).highest() + 1);
    require(totals.size() == 1, "its total length is not one number");
    const Formula& total = totals[0];
    const bool grows = may_equal(total, held + tokens_) &&
                       !(total.depends_on_data() && held.is_constant() && held != 0);
    builder_.check(grows ? equal(total, held + tokens_) : less(total, held + tokens_ + 1),
                   "the total length of an attention, which is that of its mask, is not that of "
                   "its cache and its new tokens together");
    length_ = grows ? held + tokens_ : max(total, held);
    lengths_ = read_lengths();
    is_prompt_ = number(total).equals(number(tokens_));
    appends_ = grows && (batch_ == 1 || held == 0);
    first_ = appends_ ? number(held) : is_prompt_.picks(number(0), lengths_ - number(tokens_));
    const Term fits =
        appends_
            ? lengths_.equals(number(total))
            : number(tokens_ - 1).below(lengths_).apply(And, lengths_.below(number(total + 1)));
    builder_.check(
        builder_.reshape(builder_.reduce(Min, fits.apply(Or, is_prompt_).value, {0, 1}), {}),
        appends_ ? "an attention's mask has zeros, which a batch of 1 may have only in its prompt"
                 : "the lengths of an attention's sequences do not fit its total length");
  }

  Term read_lengths() const {
    return term(builder_.reshape(node_.input(kLastPositions), {batch_, 1})).cast(DType::Int32) + 1;
  }

  /// The cache has a fixed capacity, with the latest tokens at its start. The new ones are put
  /// after all of it.
  void place_tokens_in_window(const Dim& capacity) {
    const int64_t window = node_.integer("local_window_size", -1);
    require(window > 0 && window <= capacity.value() && !given(kBias),
            "a cache of {} tokens does not fit its window of {}, or comes with a bias", capacity,
            window);
    length_ = capacity + tokens_;
    lengths_ = read_lengths();
    is_prompt_ = term(builder_.reshape(node_.input(kTotalLength), {1, 1}))
                     .cast(DType::Int32)
                     .equals(number(tokens_));
    first_ = is_prompt_.picks(number(0), lengths_ - number(tokens_));
    builder_.check(
        builder_.reshape(builder_.reduce(Min, number(-1).below(first_).value, {0, 1}), {}),
        "an attention's sequence is shorter than its new tokens");
  }

  /// The position of the first token in such a cache, after so many. It drops several at a time.
  Term oldest_after(const Term& count) const {
    const Dim capacity = length_ - tokens_;
    const Term step = number(capacity - node_.integer("local_window_size", -1) + 1);
    return ((count - number(capacity)).apply(Max, number(0)) + step - 1) / step * step;
  }

  /// [batch, keys]. A row that holds no token lies in the far future.
  Term key_positions() const {
    const Term row = steps(length_);
    const Term fresh = row - number(length_ - tokens_);
    const Term earlier = oldest_after(first_) + row;
    return fresh.below(0).picks(earlier.below(first_).picks(earlier, row.of(INT32_MAX)),
                                first_ + fresh);
  }

  Value kept_of(Value all) const {
    if (!evicts_) return all;
    const Dim capacity = length_ - tokens_;
    const Term position = oldest_after(lengths_) + steps(capacity);
    const Term row = position.below(first_).picks(position - oldest_after(first_),
                                                  position - first_ + number(capacity));
    return compose::gather_batched(
        builder_, all, row.apply(Max, number(0)).apply(Min, number(length_ - 1)).value, 2, 1);
  }

  Value normalized(Input part) const {
    const double common = node_.real("qk_norm_epsilon", 1e-6);
    const double epsilon =
        node_.real(part == kQueries ? "q_norm_epsilon" : "k_norm_epsilon", common);
    const std::optional<Value> scale = given(part == kQueries ? kQueryNorm : kKeyNorm);
    if (!scale) return heads_[part];
    return builder_.apply(Multiply,
                          {builder_.add(op::Normalize{epsilon, false}, {heads_[part]}), *scale});
  }

  Value rotated(Value heads) const {
    const bool is_interleaved = node_.flag("rotary_interleaved");
    const std::optional<Value> own = given(kPositions);
    if (!node_.flag("do_rotary")) {
      given(kCosines);
      given(kSines);
      return heads;
    }
    const auto table = [&](Input index) {
      if (own) {
        // A prompt goes on from the first of them.
        const Term all = term(builder_.reshape(*own, {batch_, tokens_})).cast(DType::Int32);
        const Term first = term(builder_.slice(builder_.slice(all.value, 0, 0, 1), 1, 0, 1));
        return node_.rows_of(index, is_prompt_.picks(first + steps(tokens_), all).value);
      }
      if (!appends_) return node_.rows_of(index, (first_ + steps(tokens_)).value);
      return builder_.raise_rank(builder_.slice(node_.input(index), 0, length_ - tokens_, tokens_),
                                 3);
    };
    return compose::rotate(builder_, heads, table(kCosines), table(kSines), is_interleaved);
  }

  Value cache_with(Input index, Value fresh) const {
    const std::optional<Value> past = given(index);
    if (!past) return fresh;
    if (appends_) return builder_.concat({*past, fresh}, 2);
    if (evicts_) {
      const Term all = term(builder_.concat({*past, fresh}, 2));
      return term(compose::insert_axes(builder_, key_positions().equals(INT32_MAX).value, {1, 3}))
          .picks(all.of(0), all)
          .value;
    }
    // Each sequence has its new tokens in another place, and zeros after them.
    const Term offsets =
        term(builder_.broadcast((steps(length_) - first_).value, {batch_, length_}));
    const Term nearest = offsets.apply(Max, offsets.of(0)).apply(Min, offsets.of(tokens_ - 1));
    const Term placed = term(compose::gather_batched(builder_, fresh, nearest.value, 2, 1));
    Shape sizes = builder_.shape(*past);
    const Value longer = builder_.pad_by(*past, Formulas(4), {0, 0, length_ - sizes.at(2), 0});
    const Term at = term(compose::insert_axes(builder_, offsets.value, {1, 3}));
    return at.below(0)
        .picks(term(longer), at.below(at.of(tokens_)).picks(placed, placed.of(0)))
        .value;
  }

  Value scores_of(Value keys) const {
    const double scale = node_.real("scale", 0);
    Term scores = term(compose::attention_scores(builder_, heads_[kQueries], keys,
                                                 scale != 0 ? std::optional(scale) : std::nullopt));
    if (const double cap = node_.real("softcap", 0); cap > 0)
      scores = (scores / cap).apply(Tanh) * cap;
    if (const std::optional<Value> bias = given(kBias)) {
      const Dim columns = builder_.shape(*bias)[normalize_axis(3, builder_.rank(*bias))];
      scores = scores + term(builder_.pad_by(*bias, Formulas(4), {0, 0, 0, length_ - columns}));
    }
    const auto of_sequence = [&](const Term& x) {
      return term(compose::insert_axes(builder_, x.value, {2, 3}));
    };
    const Term distances =
        evicts_ ? term(compose::insert_axes(builder_, key_positions().value, {1, 2})) -
                      term(compose::positions(builder_, tokens_, 0, 2))
                : term(compose::key_distances(builder_, tokens_, length_));
    const Term ahead = distances - of_sequence(first_);
    Term is_seen =
        node_.flag("causal", true) ? ahead.below(1) : steps(length_).below(of_sequence(lengths_));
    if (const int64_t window = node_.integer("local_window_size", -1); window >= 0) {
      require(window > 0 && node_.flag("causal", true), "this local window is not supported");
      is_seen = is_seen.apply(And, ahead.of(Formula(-std::min(window, kMaxElements))).below(ahead));
    }
    return is_seen.picks(scores, scores.of(std::numeric_limits<float>::lowest())).value;
  }

  /// A sink is one more score, for a key that has no value.
  Value weights_of(Value scores) const {
    const std::optional<Value> sinks = given(kSinks);
    if (node_.integer("smooth_softmax", 0) != 1 && !sinks)
      return builder_.add(op::Softmax{3}, {scores});
    const Value column = builder_.broadcast(
        sinks ? builder_.reshape(*sinks, {query_heads_, 1, 1}) : builder_.scalar(scores, 0),
        {batch_, query_heads_, tokens_, 1});
    return builder_.slice(builder_.add(op::Softmax{3}, {builder_.concat({scores, column}, 3)}), 3,
                          0, length_);
  }

  OnnxNode& node_;
  Builder& builder_;
  int64_t query_heads_ = node_.required<int64_t>("num_heads");
  int64_t key_heads_ = node_.required<int64_t>("kv_num_heads");
  Values heads_;
  Dim batch_;
  Dim tokens_;
  /// Of the keys that the queries meet.
  Dim length_;
  /// The new tokens follow all of the cache, in every sequence.
  bool appends_ = false;
  /// The cache keeps little more than the local window.
  bool evicts_ = false;
  /// The position of a sequence's first new token, and its length with them.
  Term first_{};
  Term lengths_{};
  Term is_prompt_{};
};

}  // namespace

Values group_query_attention(OnnxNode& node) { return GroupQueryAttention(node).import(); }

}  // namespace nncc::onnx_import
