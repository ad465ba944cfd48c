#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "compiler/ir/hand_made.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "compiler/precision/fit.h"

namespace nncc {
namespace {

/// A product with constant weights, then nodes that amount to `* scales + shifts` per channel.
struct Chain {
  Values nodes;
  std::vector<double> scales;
  std::vector<double> shifts;
};

bool has_constant_weights(const Graph& graph, const Node& node) {
  const bool is_product = node.as<op::Conv>() != nullptr ||
                          node.as<op::TransposedConv>() != nullptr ||
                          node.as<op::MatMul>() != nullptr;
  return is_product && is_float(node.type.dtype) && graph.constant(node.inputs[1]) != nullptr &&
         graph[node.inputs[1]].type.dtype == node.type.dtype;
}

/// Appends `next` to the chain, if it scales or shifts the chain's result by finite constants.
bool extend(Chain& chain, const Graph& graph, Value next) {
  const Node& node = graph[next];
  const bool scales = node.applies(ScalarOp::Multiply) || node.applies(ScalarOp::MultiplyLoosely) ||
                      node.applies(ScalarOp::Divide);
  if (!scales && !node.applies(ScalarOp::Add) && !node.applies(ScalarOp::Subtract)) return false;
  const bool inverts = node.applies(ScalarOp::Divide) || node.applies(ScalarOp::Subtract);
  const bool chain_is_left = node.inputs[0] == chain.nodes.back();
  const Tensor* constant = graph.constant(node.inputs[chain_is_left ? 1 : 0]);
  if (constant == nullptr || constant->count() != constant->sizes().back() ||
      node.type != graph[chain.nodes[0]].type || (inverts && !chain_is_left)) {
    return false;
  }
  std::vector<double> amounts = constant->reals();
  if (inverts) {
    for (double& amount : amounts) amount = scales ? 1 / amount : -amount;
  }
  if (!std::ranges::all_of(amounts, [](double amount) { return std::isfinite(amount); }))
    return false;

  for (size_t channel = 0; channel < chain.scales.size(); ++channel) {
    const double amount = amounts[channel % amounts.size()];
    if (scales) chain.scales[channel] *= amount;
    chain.shifts[channel] =
        scales ? chain.shifts[channel] * amount : chain.shifts[channel] + amount;
  }
  chain.nodes.push_back(next);
  return true;
}

/// Whether no weight, scale or shift would overflow, and no weight or scale would vanish.
template <typename T>
bool stays_in_range(const Chain& chain, const Tensor& weights) {
  const auto is_normal = [](double x) {
    return std::abs(x) >= std::numeric_limits<T>::min() &&
           std::abs(x) <= std::numeric_limits<T>::max();
  };
  const auto is_normal_or_zero = [&](double x) { return x == 0 || is_normal(x); };
  if (!std::ranges::all_of(chain.scales, is_normal_or_zero) ||
      !std::ranges::all_of(chain.shifts, is_normal_or_zero))
    return false;
  if (std::ranges::count(chain.scales, 1) == std::ssize(chain.scales)) return true;
  size_t channel = 0;
  for (const T weight : weights.elements<T>()) {
    const double scale = chain.scales[channel];
    if (scale != 0 && is_normal(weight) && !is_normal(weight * scale)) return false;
    if (++channel == chain.scales.size()) channel = 0;
  }
  return true;
}

bool can_fold(const Graph& graph, const Chain& chain) {
  const Tensor& weights = *graph.constant(graph[chain.nodes[0]].inputs[1]);
  if (has_hand_made_filter(weights)) return false;
  if (weights.dtype() == DType::Float64) return stays_in_range<double>(chain, weights);
  return weights.dtype() == DType::Float32 && stays_in_range<float>(chain, weights);
}

/// The chains of a graph, by their last node.
std::map<Value, Chain> find_chains(const Graph& graph) {
  const Uses uses(graph);
  std::map<Value, Chain> chains;
  for (Value head{0}; head.id < graph.size(); ++head.id) {
    if (!has_constant_weights(graph, graph[head])) continue;
    const int64_t channels = graph[head].type.shape.back().value();
    Chain chain{{head}, std::vector(channels, 1.0), std::vector(channels, 0.0)};
    std::optional<Value> next = uses.only_consumer(head);
    while (next && extend(chain, graph, *next)) next = uses.only_consumer(*next);
    if (chain.nodes.size() > 1 && can_fold(graph, chain)) chains[chain.nodes.back()] = chain;
  }
  return chains;
}

/// By the old weights and the scales, so that layers which shared their weights still do.
using ScaledWeights = std::map<std::pair<Value, std::vector<double>>, Value>;

Value build_folded(Rewriter& rewriter, const Graph& graph, const Chain& chain,
                   ScaledWeights& scaled, bool keeps_halves) {
  Builder& builder = rewriter.builder();
  const Node& head = graph[chain.nodes[0]];
  const auto apply_per_channel = [&](ScalarOp op, Value x, const std::vector<double>& amounts,
                                     double neutral) {
    if (std::ranges::count(amounts, neutral) == std::ssize(amounts)) return x;
    const Tensor constant = Tensor::of_reals(head.type.dtype, {std::ssize(amounts)}, amounts);
    return builder.apply(op, {x, builder.constant(constant)});
  };
  rewriter.attribute_to(chain.nodes);
  Values inputs = rewriter.mapped_inputs(chain.nodes[0]);
  if (keeps_halves && is_worth_keeping_short(*graph.constant(head.inputs[1]))) {
    const Value sums =
        apply_per_channel(ScalarOp::MultiplyLoosely, builder.add(head.op, inputs), chain.scales, 1);
    return apply_per_channel(ScalarOp::Add, sums, chain.shifts, 0);
  }
  const auto [entry, is_new] = scaled.try_emplace({head.inputs[1], chain.scales});
  if (is_new) entry->second = apply_per_channel(ScalarOp::Multiply, inputs[1], chain.scales, 1);
  inputs[1] = entry->second;
  return apply_per_channel(ScalarOp::Add, builder.add(head.op, inputs), chain.shifts, 0);
}

}  // namespace

Graph fold_scales(const Graph& graph, const PassSettings& settings) {
  const std::map<Value, Chain> chains = find_chains(graph);
  ScaledWeights scaled;
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    const auto chain = chains.find(old);
    if (chain == chains.end()) return std::nullopt;
    return build_folded(rewriter, graph, chain->second, scaled,
                        settings.precision == DType::Float32);
  });
}

}  // namespace nncc
