#pragma once

#include "compiler/ir/builder.h"

/// The parts of a transformer. Heads are [batch, heads, tokens, width].
namespace nncc::compose {

/// From [batch, tokens, heads * width], and back.
Value split_heads(Builder& builder, Value x, int64_t heads);
Value join_heads(Builder& builder, Value x);
/// Repeats each head in place, until there are `heads`.
Value repeat_heads(Builder& builder, Value x, int64_t heads);

/// queries * keys, scaled; by default with one over the root of the width.
Value attention_scores(Builder& builder, Value queries, Value keys, std::optional<double> scale);

/// [queries, keys]: how far each key comes after each query, if the first query has position 0.
Value key_distances(Builder& builder, const Dim& queries, const Dim& keys);

/// Turns pairs among the first elements of each head. `cosines` and `sines` are
/// [batch, tokens, pairs]. A pair is adjacent if `interleaved`, and else half of those apart.
Value rotate(Builder& builder, Value heads, Value cosines, Value sines, bool interleaved);

/// Over `axis` and all later ones: x, less its mean if `centres`, over its root mean square.
Value normalize_from(Builder& builder, Value x, int64_t axis, double epsilon, bool centres);

}  // namespace nncc::compose
