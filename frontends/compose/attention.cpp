#include "frontends/compose/attention.h"

#include <cmath>

#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"

namespace nncc::compose {
namespace {

using enum ScalarOp;

Ints sizes_of_heads(Builder& builder, Value x) {
  const Ints sizes = builder.sizes(x);
  require(sizes.size() == 4, "expected [batch, heads, tokens, width], and got {}", sizes);
  return sizes;
}

}  // namespace

Value split_heads(Builder& builder, Value x, int64_t heads) {
  const Ints sizes = builder.sizes(x);
  require(sizes.size() == 3 && heads > 0 && sizes[2] % heads == 0,
          "cannot split shape {} into {} heads", sizes, heads);
  return builder.transpose(builder.reshape(x, {sizes[0], sizes[1], heads, sizes[2] / heads}),
                           {0, 2, 1, 3});
}

Value join_heads(Builder& builder, Value x) {
  const Ints sizes = sizes_of_heads(builder, x);
  return builder.reshape(builder.transpose(x, {0, 2, 1, 3}),
                         {sizes[0], sizes[2], sizes[1] * sizes[3]});
}

Value repeat_heads(Builder& builder, Value x, int64_t heads) {
  const Ints sizes = sizes_of_heads(builder, x);
  require(sizes[1] > 0 && heads % sizes[1] == 0, "{} heads cannot serve {}", sizes[1], heads);
  const Value repeated = builder.broadcast(
      insert_axes(builder, x, {2}), {sizes[0], sizes[1], heads / sizes[1], sizes[2], sizes[3]});
  return builder.reshape(repeated, {sizes[0], heads, sizes[2], sizes[3]});
}

Value attention_scores(Builder& builder, Value queries, Value keys, std::optional<double> scale) {
  const Ints sizes = sizes_of_heads(builder, queries);
  return builder.apply(
      Multiply,
      builder.matmul(queries, swap_last_axes(builder, repeat_heads(builder, keys, sizes[1]))),
      scale.value_or(1 / std::sqrt(static_cast<double>(sizes[3]))));
}

Value key_distances(Builder& builder, int64_t queries, int64_t keys) {
  return builder.apply(Subtract,
                       {positions(builder, keys, 1, 2), positions(builder, queries, 0, 2)});
}

Value rotate(Builder& builder, Value heads, Value cosines, Value sines, bool interleaved) {
  Ints sizes = sizes_of_heads(builder, heads);
  const int64_t width = sizes[3];
  require(builder.rank(cosines) == 3, "expected a cosine for each token and pair, and got shape {}",
          builder.sizes(cosines));
  const int64_t pairs = builder.sizes(cosines)[2];
  const int64_t step = interleaved ? 2 : 1;
  const Value first = builder.slice(heads, 3, 0, pairs, step);
  const Value second = builder.slice(heads, 3, interleaved ? 1 : pairs, pairs, step);
  const auto times = [&](Value part, Value factors) {
    return builder.apply(Multiply, {part, insert_axes(builder, factors, {1})});
  };
  Values turned = {builder.apply(Subtract, {times(first, cosines), times(second, sines)}),
                   builder.apply(Add, {times(first, sines), times(second, cosines)})};
  if (interleaved) {
    for (Value& part : turned) part = insert_axes(builder, part, {4});
    sizes[3] = 2 * pairs;
    turned = {builder.reshape(builder.concat(turned, 4), to_shape(sizes))};
  }
  turned.push_back(builder.slice(heads, 3, 2 * pairs, width - 2 * pairs));
  return builder.concat(turned, 3);
}

Value normalize_from(Builder& builder, Value x, int64_t axis, double epsilon, bool centres) {
  const Shape shape = builder.shape(x);
  Shape rows(shape.begin(), shape.begin() + axis);
  rows.push_back(element_count({shape.begin() + axis, shape.end()}));
  return builder.reshape(builder.add(op::Normalize{epsilon, centres}, {builder.reshape(x, rows)}),
                         shape);
}

}  // namespace nncc::compose
