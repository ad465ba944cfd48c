#include "frontends/compose/attention.h"

#include <cmath>

#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"

namespace nncc::compose {
namespace {

using enum ScalarOp;

Shape sizes_of_heads(Builder& builder, Value x) {
  const Shape sizes = builder.shape(x);
  require(sizes.size() == 4, "expected [batch, heads, tokens, width], and got {}", sizes);
  return sizes;
}

}  // namespace

Value split_heads(Builder& builder, Value x, int64_t heads) {
  const Shape sizes = builder.shape(x);
  require(sizes.size() == 3 && heads > 0 && sizes[2] % heads == 0,
          "cannot split shape {} into {} heads", sizes, heads);
  return builder.transpose(builder.reshape(x, {sizes[0], sizes[1], heads, sizes[2] / heads}),
                           {0, 2, 1, 3});
}

Value join_heads(Builder& builder, Value x) {
  const Shape sizes = sizes_of_heads(builder, x);
  return builder.reshape(builder.transpose(x, {0, 2, 1, 3}),
                         {sizes[0], sizes[2], sizes[1] * sizes[3]});
}

Value repeat_heads(Builder& builder, Value x, int64_t heads) {
  const Shape sizes = sizes_of_heads(builder, x);
  require(sizes[1].value() > 0 && heads % sizes[1] == 0, "{} heads cannot serve {}", sizes[1],
          heads);
  const Value repeated = builder.broadcast(
      insert_axes(builder, x, {2}), {sizes[0], sizes[1], heads / sizes[1], sizes[2], sizes[3]});
  return builder.reshape(repeated, {sizes[0], heads, sizes[2], sizes[3]});
}

Value attention_scores(Builder& builder, Value queries, Value keys, std::optional<double> scale) {
  const Shape sizes = sizes_of_heads(builder, queries);
  return builder.apply(
      Multiply,
      builder.matmul(queries,
                     swap_last_axes(builder, repeat_heads(builder, keys, sizes[1].value()))),
      scale.value_or(1 / std::sqrt(static_cast<double>(sizes[3].value()))));
}

Value key_distances(Builder& builder, const Dim& queries, const Dim& keys) {
  return builder.apply(Subtract,
                       {positions(builder, keys, 1, 2), positions(builder, queries, 0, 2)});
}

Value rotate(Builder& builder, Value heads, Value cosines, Value sines, bool interleaved) {
  Shape sizes = sizes_of_heads(builder, heads);
  const Dim width = sizes[3];
  require(builder.rank(cosines) == 3, "expected a cosine for each token and pair, and got shape {}",
          builder.shape(cosines));
  const Dim pairs = builder.shape(cosines)[2];
  const int64_t step = interleaved ? 2 : 1;
  const Value first = builder.slice(heads, 3, 0, pairs, step);
  const Value second = builder.slice(heads, 3, interleaved ? Dim(1) : pairs, pairs, step);
  const auto times = [&](Value part, Value factors) {
    return builder.apply(Multiply, {part, insert_axes(builder, factors, {1})});
  };
  Values turned = {builder.apply(Subtract, {times(first, cosines), times(second, sines)}),
                   builder.apply(Add, {times(first, sines), times(second, cosines)})};
  if (interleaved) {
    for (Value& part : turned) part = insert_axes(builder, part, {4});
    sizes[3] = 2 * pairs;
    turned = {builder.reshape(builder.concat(turned, 4), sizes)};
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
