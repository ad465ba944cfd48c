#include "frontends/onnx/scores.h"

#include <numbers>

#include "frontends/compose/math.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;
using compose::Term;

/// With Winitzki's approximation of the inverse error function, as ONNX's reference has it.
Term probit(const Term& p) {
  constexpr double kA = 0.147;
  const Term x = p * 2 - 1;
  const Term logarithm = ((x.of(1) - x) * (x + 1)).apply(Log);
  const Term v = logarithm / 2 + 2 / (std::numbers::pi * kA);
  const Term size = ((v * v - logarithm / kA).apply(Sqrt) - v).apply(Sqrt) * std::numbers::sqrt2;
  return x.below(0).picks(-size, size);
}

}  // namespace

Term features_of(OnnxNode& node, bool may_be_wide) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  require(builder.rank(x) == 1 || builder.rank(x) == 2,
          "expected [rows, features], and got shape {}", builder.shape(x));
  return Term{&builder, builder.raise_rank(x, 2)}.cast(
      may_be_wide && builder.dtype(x) == DType::Float64 ? DType::Float64 : DType::Float32);
}

Reals read_reals(OnnxNode& node, const std::string& name) {
  const std::optional<Tensor> tensor = node.attribute<Tensor>(name + "_as_tensor");
  const Reals list = node.attribute<Reals>(name).value_or(Reals());
  return tensor && list.empty() ? tensor->reals() : list;
}

Term constant_like(const Term& like, const Ints& sizes, const Reals& values) {
  require(product(sizes) == std::ssize(values),
          "an attribute has {} values, where the shape {} is needed", values.size(), sizes);
  return {like.builder, like.builder->constant(Tensor::of_reals(like.dtype(), sizes, values))};
}

Tensor read_classes(OnnxNode& node, std::string_view integers) {
  const auto names = node.attribute<std::vector<std::string>>("classlabels_strings")
                         .value_or(std::vector<std::string>());
  const Ints numbers = node.attribute<Ints>(integers).value_or(Ints());
  require(names.empty() != numbers.empty(), "it needs either strings or integers as its classes");
  node.result_meaning() = {.is_text = !names.empty()};
  return names.empty() ? Tensor::list(numbers) : node.strings(names);
}

Value best_class(const Tensor& classes, const Term& scores) {
  Builder& builder = *scores.builder;
  require(builder.shape(scores.value)[1] == classes.count(), "it has {} classes, and scores for {}",
          classes.count(), builder.shape(scores.value)[1]);
  const Value best = compose::drop_axes(
      builder, compose::position_of_extreme(builder, scores.value, Max, 1, false), {1});
  return classes.integers() == iota(0, classes.count())
             ? builder.cast(best, DType::Int64)
             : builder.add(op::Gather{0}, {builder.constant(classes), best});
}

Transform read_transform(OnnxNode& node) {
  const std::vector<std::string> names = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
  return static_cast<Transform>(std::ranges::find(names, node.word("post_transform", names)) -
                                names.begin());
}

Term transformed(const Term& scores, Transform transform) {
  Builder& builder = *scores.builder;
  if (transform == Transform::None) return scores;
  if (transform == Transform::Logistic) return scores.apply(Sigmoid);
  if (transform == Transform::Probit) return probit(scores);
  if (transform == Transform::Softmax)
    return {&builder, builder.add(op::Softmax{1}, {scores.value})};
  // A score of 0 stands for a class that has none.
  const Term largest{&builder, builder.reduce(Max, scores.value, {1})};
  const Term powers =
      scores.of(1e-7).below(scores.apply(Abs)).picks((scores - largest).apply(Exp), scores.of(0));
  return powers / Term{&builder, builder.reduce(Add, powers.value, {1})};
}

Term transformed_targets(const Term& scores, Transform transform) {
  require(
      scores.builder->shape(scores.value)[1] != 1 || transform == Transform::None ||
          transform == Transform::Probit,
      "this post_transform is not supported for a single target, where ONNX Runtime leaves it out");
  return transformed(scores, transform);
}

Term both_classes(const Term& score, Transform transform, bool is_probability) {
  require(transform != Transform::Probit, "PROBIT is not supported for two classes with one score");
  const bool is_margin = transform == Transform::Logistic || !is_probability;
  const Term both{
      score.builder,
      score.builder->concat({(is_margin ? -score : score.of(1) - score).value, score.value}, 1)};
  return transform == Transform::Logistic ? both.apply(Sigmoid) : both;
}

}  // namespace nncc::onnx_import
