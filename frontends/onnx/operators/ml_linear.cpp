// Linear models and support vector machines.

#include <numeric>

#include "frontends/compose/loop.h"
#include "frontends/compose/math.h"
#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/onnx/operators.h"
#include "frontends/onnx/scores.h"
#include "support/budget.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;
using compose::Term;

int64_t feature_count(const Term& x) { return x.builder->shape(x.value)[1].value(); }

/// `values` has rows as long as those of `x`.
Term rows_like(const Term& x, const Reals& values) {
  const int64_t length = std::max<int64_t>(feature_count(x), 1);
  return constant_like(x, {std::ssize(values) / length, length}, values);
}

Term times_rows(const Term& x, const Term& rows) {
  return {x.builder, x.builder->matmul(x.value, x.builder->transpose(rows.value, {1, 0}))};
}

Term sum_along(const Term& x, int64_t axis) {
  return {x.builder, x.builder->reduce(Add, x.value, {axis})};
}

Term linear_scores(OnnxNode& node) {
  const Term x = features_of(node);
  const Term scores = times_rows(x, rows_like(x, node.required<Reals>("coefficients")));
  const Reals intercepts = read_reals(node, "intercepts");
  return intercepts.empty() ? scores
                            : scores + constant_like(x, {feature_count(scores)}, intercepts);
}

Values classify_linearly(OnnxNode& node) {
  node.ignore("multi_class");
  const Term scores = linear_scores(node);
  const Tensor classes = read_classes(node, "classlabels_ints");
  if (feature_count(scores) > 1)
    return {best_class(classes, scores), transformed(scores, read_transform(node)).value};
  return {best_class(classes, both_classes(scores, Transform::None, false)),
          both_classes(scores, read_transform(node), true).value};
}

Values regress_linearly(OnnxNode& node) {
  const Term scores = linear_scores(node);
  require(feature_count(scores) == node.integer("targets", 1),
          "its coefficients do not fit its targets");
  return {transformed_targets(scores, read_transform(node)).value};
}

/// As |x|^2 + |v|^2 - 2 x v, which cancels: so from the vectors' mean, and in float64 if they are
/// far apart.
Term radial_kernel(Term x, Term vectors, double gamma) {
  Builder& builder = *x.builder;
  const Term mean{&builder, builder.mean(vectors.value, {0})};
  const auto squares = [](const Term& rows) { return sum_along(rows * rows, 1); };
  constexpr double kLargestExponent = 32;
  const double farthest =
      std::ranges::max(builder.constant_value(squares(vectors - mean).value).value().reals());
  const DType dtype = gamma * farthest <= kLargestExponent ? DType::Float32 : DType::Float64;
  x = x.cast(dtype) - mean.cast(dtype);
  vectors = vectors.cast(dtype) - mean.cast(dtype);
  const Term distances = times_rows(x, vectors * -2) + squares(x) +
                         Term{&builder, builder.transpose(squares(vectors).value, {1, 0})};
  return (distances.apply(Max, x.of(0)).cast(DType::Float32) * -gamma).apply(Exp);
}

/// [rows, vectors]. A machine with no support vectors is linear in its coefficients.
Term kernel_of(OnnxNode& node, const Reals& coefficients) {
  const Term x = features_of(node);
  const std::string kind = node.word("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  Reals parameters = read_reals(node, "kernel_params");
  parameters.resize(3);
  const Reals supports = read_reals(node, "support_vectors");
  if (supports.empty()) return times_rows(x, rows_like(x, coefficients));
  if (kind == "RBF") return radial_kernel(x, rows_like(x, supports), parameters[0]);
  const Term products = times_rows(x, rows_like(x, supports));
  if (kind == "LINEAR") return products;
  const Term shifted = products * parameters[0] + parameters[1];
  return kind == "POLY" ? shifted.apply(Power, x.of(parameters[2])) : shifted.apply(Tanh);
}

double first_offset(OnnxNode& node) {
  const auto offsets = node.required<Reals>("rho");
  require(!offsets.empty(), "rho is empty");
  return offsets[0];
}

Values regress_by_vectors(OnnxNode& node) {
  const auto coefficients = node.required<Reals>("coefficients");
  Term score = kernel_of(node, coefficients);
  if (node.integer("n_supports", 0) > 0) score = times_rows(score, rows_like(score, coefficients));
  require(feature_count(score) == 1, "its coefficients do not fit its input");
  score = score + first_offset(node);
  if (node.flag("one_class")) score = score.of(0).below(score).picks(score.of(1), score.of(-1));
  node.word("post_transform", {"NONE"});
  return {score.value};
}

/// The probabilities of classes that best fit `pairs` [rows, i, j], those of i against j, by the
/// iteration of Wu, Lin and Weng. A row stops where libsvm's would.
Value couple(const Term& pairs) {
  Builder& builder = *pairs.builder;
  const int64_t classes = feature_count(pairs);
  const Dim rows = builder.shape(pairs.value)[0];
  const auto term = [&](Value x) { return Term{&builder, x}; };
  const Term against = term(builder.transpose(pairs.value, {0, 2, 1}));
  const Term numbers = term(compose::positions(builder, classes, 0, 1));
  const Term is_diagonal = numbers.equals(term(compose::positions(builder, classes, 0, 2)));
  const Term diagonal =
      term(builder.reshape(sum_along(against * against, 2).value, {rows, classes}));
  const Term q =
      is_diagonal.picks(term(compose::insert_axes(builder, diagonal.value, {2})), -against * pairs);
  const auto gradient = [&](const Term& p) {
    return term(
        builder.reshape(sum_along(q * term(compose::insert_axes(builder, p.value, {1})), 2).value,
                        {rows, classes}));
  };
  const auto excess = [&](const Term& p) { return gradient(p) - sum_along(p * gradient(p), 1); };
  const auto is_open = [&](const Term& p) {
    return p.of(0.005 / static_cast<double>(classes))
        .below(term(builder.reduce(Max, excess(p).apply(Abs).value, {1})));
  };
  const auto improve = [&](const Formula& i, const Values& carried) -> Values {
    const Term p = term(carried[0]);
    const Term step = term(builder.slice((-excess(p) / diagonal).value, 1, i, 1));
    return {(numbers.equals(numbers.of(i)).picks(p + step, p) / (step + 1)).value};
  };
  constexpr int64_t kMostSweeps = 100;
  return compose::loop(
      builder,
      {.count = kMostSweeps,
       .initial = {builder.broadcast(pairs.of(1 / static_cast<double>(classes)).value,
                                     {rows, classes})},
       .body = [&](const Formula&, const Values& p) -> Values {
         return {is_open(term(p[0]))
                     .picks(term(compose::loop(builder, {classes, p, improve})[0]), term(p[0]))
                     .value};
       },
       .continues =
           [&](const Formula&, const Values& p) {
             return builder.reshape(builder.reduce(Max, is_open(term(p[0])).value, {0, 1}), {});
           }})[0];
}

/// One machine decides between each pair of classes.
class PairwiseMachines {
 public:
  PairwiseMachines(OnnxNode& node, Ints counts) : node_(node), counts_(std::move(counts)) {
    Budget::spend_on_list(classes() * classes());
    for (int64_t i = 0; i < classes(); ++i) {
      for (int64_t j = i + 1; j < classes(); ++j) pairs_.emplace_back(i, j);
    }
  }

  /// [rows, pairs], above 0 for the first of a pair.
  Term margins(const Term& kernel, const Reals& coefficients) const {
    const int64_t vectors = feature_count(kernel);
    Ints starts = {0};
    for (const int64_t count : counts_)
      starts.push_back(checked_add(starts.back(), std::max<int64_t>(count, 0)));
    require(starts.back() == vectors && std::ssize(coefficients) == (classes() - 1) * vectors,
            "its coefficients do not fit its {} vectors", vectors);
    Budget::spend_on_constant(std::ssize(pairs_) * vectors * byte_size(DType::Float64));
    Reals weights(pairs_.size() * vectors);
    auto row = weights.begin();
    for (const auto& [i, j] : pairs_) {
      for (const auto& [own, other] : {std::pair(i, j - 1), std::pair(j, i)})
        std::copy_n(coefficients.begin() + other * vectors + starts[own],
                    starts[own + 1] - starts[own], row + starts[own]);
      row += vectors;
    }
    return times_rows(kernel, rows_like(kernel, weights)) + per_pair(kernel, "rho");
  }

  Term votes(const Term& margins) const {
    const Term wins = margins.of(0).below(margins).cast(DType::Float32);
    return sum_along(as_matrices(wins, wins.of(1) - wins), 2);
  }

  Value probabilities(const Term& margins) const {
    constexpr double kLeast = 1e-7;
    const Term logits = -(margins * per_pair(margins, "prob_a") + per_pair(margins, "prob_b"));
    const Term chances =
        logits.apply(Sigmoid).apply(Max, logits.of(kLeast)).apply(Min, logits.of(1 - kLeast));
    return couple(as_matrices(chances, chances.of(1) - chances));
  }

 private:
  int64_t classes() const { return std::ssize(counts_); }
  Term per_pair(const Term& like, std::string_view name) const {
    return constant_like(like, {std::ssize(pairs_)}, node_.required<Reals>(name));
  }

  /// [rows, i, j], from what holds for the first of each pair and for the second. The diagonal is
  /// 0.
  Term as_matrices(const Term& first, const Term& second) const {
    Builder& builder = *first.builder;
    Ints places(classes() * classes(), 2 * std::ssize(pairs_));
    for (int64_t pair = 0; pair < std::ssize(pairs_); ++pair) {
      const auto [i, j] = pairs_[pair];
      places[i * classes() + j] = pair;
      places[j * classes() + i] = std::ssize(pairs_) + pair;
    }
    const Value all = builder.pad(builder.concat({first.value, second.value}, 1), {0, 0}, {0, 1});
    return {&builder,
            builder.add(op::Gather{1}, {all, builder.constant(Tensor::of_integers(
                                                 DType::Int32, {classes(), classes()}, places))})};
  }

  OnnxNode& node_;
  Ints counts_;
  std::vector<std::pair<int64_t, int64_t>> pairs_;
};

Values classify_by_vectors(OnnxNode& node) {
  Builder& builder = node.builder();
  const auto coefficients = node.required<Reals>("coefficients");
  const Term kernel = kernel_of(node, coefficients);
  const Transform transform = read_transform(node);
  const Ints counts = node.attribute<Ints>("vectors_per_class").value_or(Ints());
  const bool has_probabilities = !read_reals(node, "prob_a").empty();
  node.ignore("prob_b");
  const Tensor classes = read_classes(node, "classlabels_ints");
  if (counts.empty()) {
    const Term scores = kernel + first_offset(node);
    return {best_class(classes, scores), transformed(scores, transform).value};
  }
  const PairwiseMachines machines(node, counts);
  const Term margins = machines.margins(kernel, coefficients);
  const Value label = best_class(
      classes, {&builder, compose::drop_axes(builder, machines.votes(margins).value, {2})});
  if (has_probabilities)
    return {label, transformed({&builder, machines.probabilities(margins)}, transform).value};
  return {label,
          (counts.size() == 2 ? both_classes(margins, transform, transform != Transform::None)
                              : transformed(margins, transform))
              .value};
}

constexpr Operator kMlLinearOperators[] = {
    {"LinearClassifier", classify_linearly},
    {"LinearRegressor", regress_linearly},
    {"SVMClassifier", classify_by_vectors},
    {"SVMRegressor", regress_by_vectors},
};

}  // namespace

std::span<const Operator> ml_linear_operators() { return kMlLinearOperators; }

}  // namespace nncc::onnx_import
