#include <algorithm>
#include <cmath>

#include "frontends/compose/forest.h"
#include "frontends/compose/math.h"
#include "frontends/compose/shapes.h"
#include "frontends/onnx/operators.h"
#include "frontends/onnx/scores.h"

namespace nncc::onnx_import {
namespace {

using compose::Decision;
using compose::Term;
using compose::Test;
using compose::Trees;

/// By their numbers in TreeEnsemble, which has a seventh for the members of a set.
constexpr std::pair<std::string_view, Test> kTests[] = {
    {"BRANCH_LEQ", Test::AtMost}, {"BRANCH_LT", Test::Below}, {"BRANCH_GTE", Test::AtLeast},
    {"BRANCH_GT", Test::Above},   {"BRANCH_EQ", Test::Among}, {"BRANCH_NEQ", Test::NotAmong},
    {"LEAF", Test::Leaf}};
constexpr int64_t kMember = 6;

enum class Aggregate : uint8_t { Average, Sum, Min, Max };

template <typename List>
List of_length(List list, size_t length, std::string_view name) {
  require(list.size() == length, "{} has {} entries, and needs {}", name, list.size(), length);
  return list;
}

Ints read_list(OnnxNode& node, const std::string& name, size_t length) {
  return of_length(node.required<Ints>(name), length, name);
}

Ints read_nan_flags(OnnxNode& node, size_t length) {
  const std::string name = "nodes_missing_value_tracks_true";
  const Ints flags = node.attribute<Ints>(name).value_or(Ints());
  return flags.empty() ? Ints(length, 0) : of_length(flags, length, name);
}

/// The lists of a classifier or a regressor, whose weights have attributes that start with
/// `prefix`.
Trees read_lists(OnnxNode& node, const std::string& prefix, int64_t targets) {
  const auto trees = node.required<Ints>("nodes_treeids");
  const size_t count = trees.size();
  const Ints ids = read_list(node, "nodes_nodeids", count);
  const Ints features = read_list(node, "nodes_featureids", count);
  const Ints yes = read_list(node, "nodes_truenodeids", count);
  const Ints no = read_list(node, "nodes_falsenodeids", count);
  const Ints passes_nan = read_nan_flags(node, count);
  const Reals thresholds = of_length(read_reals(node, "nodes_values"), count, "nodes_values");
  const auto modes =
      of_length(node.required<std::vector<std::string>>("nodes_modes"), count, "nodes_modes");
  read_reals(node, "nodes_hitrates");

  Trees all{.targets = targets};
  std::map<std::pair<int64_t, int64_t>, int64_t> numbers;
  std::set<int64_t> seen;
  for (size_t i = 0; i < count; ++i) {
    require(numbers.emplace(std::pair(trees[i], ids[i]), i).second, "tree {} has node {} twice",
            trees[i], ids[i]);
    if (seen.insert(trees[i]).second) all.roots.push_back(static_cast<int64_t>(i));
  }
  const auto number_of = [&](int64_t tree, int64_t id) {
    const auto found = numbers.find({tree, id});
    require(found != numbers.end(), "tree {} has no node {}", tree, id);
    return found->second;
  };
  for (size_t i = 0; i < count; ++i) {
    const auto* const mode =
        std::ranges::find(kTests, modes[i], &std::pair<std::string_view, Test>::first);
    require(mode != std::end(kTests), "the mode {} is not supported", in_quotes(modes[i]));
    all.nodes.push_back(mode->second == Test::Leaf ? Decision()
                                                   : Decision{mode->second,
                                                              features[i],
                                                              {thresholds[i]},
                                                              passes_nan[i] != 0,
                                                              number_of(trees[i], yes[i]),
                                                              number_of(trees[i], no[i])});
  }
  const Reals weights = read_reals(node, prefix + "weights");
  const Ints leaf_trees = read_list(node, prefix + "treeids", weights.size());
  const Ints leaves = read_list(node, prefix + "nodeids", weights.size());
  const Ints leaf_targets = read_list(node, prefix + "ids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    Decision& leaf = all.nodes[number_of(leaf_trees[i], leaves[i])];
    if (leaf.test == Test::Leaf) leaf.weights.emplace_back(leaf_targets[i], weights[i]);
  }
  return all;
}

Term aggregated(const Term& x, Trees trees, Aggregate aggregate) {
  using irregular::Update;
  if (aggregate > Aggregate::Sum)
    trees.update = aggregate == Aggregate::Min ? Update::Min : Update::Max;
  const Term totals{x.builder, compose::walk_trees(*x.builder, x.value, trees)};
  if (aggregate == Aggregate::Sum) return totals;
  if (aggregate == Aggregate::Average) return totals / static_cast<double>(trees.roots.size());
  return totals.equals(aggregate == Aggregate::Min ? INFINITY : -INFINITY)
      .picks(totals.of(0), totals);
}

Term plus_base(const Term& scores, Reals base) {
  if (base.empty()) return scores;
  const int64_t targets = scores.builder->shape(scores.value)[1].value();
  if (targets == 2 && base.size() == 1) base.push_back(0);
  return scores + constant_like(scores, {targets}, base);
}

Values classify(OnnxNode& node) {
  const Term x = features_of(node, true);
  const Reals base = read_reals(node, "base_values");
  const Transform transform = read_transform(node);
  Trees trees = read_lists(node, "class_", 1);
  const Tensor classes = read_classes(node, "classlabels_int64s");
  std::set<int64_t> scored;
  bool is_probability = true;
  for (const Decision& leaf : trees.nodes) {
    for (const auto& [target, weight] : leaf.weights) {
      scored.insert(target);
      is_probability &= weight >= 0;
    }
  }
  if (classes.count() != 2 || scored.size() > 1) {
    trees.targets = classes.count();
    const Term scores = plus_base(aggregated(x, std::move(trees), Aggregate::Sum), base);
    return {best_class(classes, scores), transformed(scores, transform).cast(DType::Float32).value};
  }
  // Converters give two classes one score, which is that of the second.
  require(!scored.contains(1) && base.size() < 2,
          "for two classes with one score, this form of its weights is not supported");
  const Term score = plus_base(aggregated(x, std::move(trees), Aggregate::Sum), base);
  Builder& builder = node.builder();
  const Value is_second = score.of(is_probability ? 0.5 : 0).below(score).cast(DType::Int32).value;
  return {builder.add(op::Gather{0},
                      {builder.constant(classes), compose::drop_axes(builder, is_second, {1})}),
          both_classes(score, transform, is_probability).cast(DType::Float32).value};
}

Values regress(OnnxNode& node) {
  const std::vector<std::string> names = {"SUM", "AVERAGE", "MIN", "MAX"};
  constexpr std::array kAggregates = {Aggregate::Sum, Aggregate::Average, Aggregate::Min,
                                      Aggregate::Max};
  const Aggregate aggregate = kAggregates.at(
      std::ranges::find(names, node.word("aggregate_function", names)) - names.begin());
  const Term totals =
      aggregated(features_of(node, true), read_lists(node, "target_", node.integer("n_targets", 1)),
                 aggregate);
  return {
      transformed_targets(plus_base(totals, read_reals(node, "base_values")), read_transform(node))
          .cast(DType::Float32)
          .value};
}

/// Its leaves are counted on their own. Here they follow the other nodes.
Values ensemble(OnnxNode& node) {
  const Reals splits = node.required<Tensor>("nodes_splits").reals();
  const size_t count = splits.size();
  const Ints modes =
      of_length(node.required<Tensor>("nodes_modes").integers(), count, "nodes_modes");
  const Ints features = read_list(node, "nodes_featureids", count);
  const Ints passes_nan = read_nan_flags(node, count);
  const auto children = [&](const std::string& side) {
    Ints numbers = read_list(node, "nodes_" + side + "nodeids", count);
    const Ints are_leaves = read_list(node, "nodes_" + side + "leafs", count);
    for (size_t i = 0; i < count; ++i) {
      require(
          numbers[i] >= 0 && numbers[i] < (are_leaves[i] != 0 ? kMaxElements : std::ssize(splits)),
          "a tree leads to node {}", numbers[i]);
      numbers[i] += are_leaves[i] != 0 ? std::ssize(splits) : 0;
    }
    return numbers;
  };
  const Ints yes = children("true");
  const Ints no = children("false");
  const std::optional<Tensor> sets = node.attribute<Tensor>("membership_values");
  const Reals members = sets ? sets->reals() : Reals();
  node.ignore("nodes_hitrates");

  Trees trees{.roots = node.required<Ints>("tree_roots"), .targets = node.integer("n_targets", 1)};
  auto member = members.begin();
  for (size_t i = 0; i < count; ++i) {
    require(modes[i] >= 0 && modes[i] <= kMember, "the mode {} is not supported", modes[i]);
    Decision& decision =
        trees.nodes.emplace_back(modes[i] == kMember ? Test::Among : kTests[modes[i]].second,
                                 features[i], Reals{splits[i]}, passes_nan[i] != 0, yes[i], no[i]);
    if (modes[i] != kMember) continue;
    // A NaN ends each set.
    const auto end = std::find_if(member, members.end(), [](double x) { return std::isnan(x); });
    decision.values.assign(member, end);
    member = end == members.end() ? end : end + 1;
  }
  const Reals weights = node.required<Tensor>("leaf_weights").reals();
  const Ints targets = read_list(node, "leaf_targetids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i)
    trees.nodes.push_back({.weights = {{targets[i], weights[i]}}});

  const int64_t aggregate = node.integer("aggregate_function", 1);
  const int64_t transform = node.integer("post_transform", 0);
  require(aggregate >= 0 && aggregate <= static_cast<int64_t>(Aggregate::Max) && transform >= 0 &&
              transform <= static_cast<int64_t>(Transform::Probit),
          "the aggregate_function {} or the post_transform {} is not supported", aggregate,
          transform);
  return {transformed_targets(aggregated(features_of(node, true), std::move(trees),
                                         static_cast<Aggregate>(aggregate)),
                              static_cast<Transform>(transform))
              .value};
}

constexpr Operator kMlTreeOperators[] = {
    {"TreeEnsemble", ensemble},
    {"TreeEnsembleClassifier", classify},
    {"TreeEnsembleRegressor", regress},
};

}  // namespace

std::span<const Operator> ml_tree_operators() { return kMlTreeOperators; }

}  // namespace nncc::onnx_import
