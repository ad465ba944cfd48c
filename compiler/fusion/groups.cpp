#include "compiler/fusion/groups.h"

#include <algorithm>

#include "compiler/fusion/denormals.h"
#include "compiler/fusion/needs_kernel.h"

namespace nncc {
namespace {

/// Halide's compile time grows faster than the length of an inlined chain.
constexpr size_t kLargestGroup = 24;

/// The group that holds every consumer of `value`, provided that all are pointwise.
std::optional<Value> group_of_consumers(const Graph& graph, const Uses& uses,
                                        const Values& group_of, Value value) {
  const Values& consumers = uses.consumers(value);
  if (uses.is_root(value) || consumers.empty()) return std::nullopt;
  const Value group = group_of[consumers[0].id];
  const bool agree = std::ranges::all_of(consumers, [&](Value consumer) {
    return is_pointwise(graph[consumer].op) && group_of[consumer.id] == group;
  });
  return agree ? std::optional(group) : std::nullopt;
}

/// A scalar becomes part of the code only where knowing it makes the code cheaper. Others stay
/// data, so that retrained weights need the same kernels.
std::optional<te::Expr> as_literal(const Graph& graph, const Node& user, Value value) {
  const Tensor* constant = graph.constant(value);
  const bool helps = user.applies(ScalarOp::Min) || user.applies(ScalarOp::Max) ||
                     user.applies(ScalarOp::Power) || user.applies(ScalarOp::Less);
  if (constant == nullptr || constant->count() != 1 || !helps) return std::nullopt;
  const DType dtype = constant->dtype();
  return is_float(dtype) ? te::literal(dtype, constant->reals()[0])
                         : te::integer_literal(dtype, constant->integers()[0]);
}

}  // namespace

std::map<Value, FusionGroup> fuse(const Graph& graph, const Regions& regions) {
  const Uses uses(graph);
  const std::vector<bool> needs_denormals = which_need_denormals(graph, uses);
  std::map<Value, FusionGroup> groups;
  Values group_of(graph.size());
  // Backwards, so that of two producers of an Add the later one gets it: the other is done by then.
  for (Value value{graph.size() - 1}; value.id >= 0; --value.id) {
    const Node& node = graph[value];
    if (!needs_kernel(node)) continue;
    const bool is_anchor = !is_pointwise(node.op);
    Value last = value;
    if (const std::optional<Value> later = group_of_consumers(graph, uses, group_of, value)) {
      const FusionGroup& group = groups[*later];
      const bool has_room =
          is_anchor ? !group.anchor && !is_irregular(node.op) : group.nodes.size() < kLargestGroup;
      const bool conflicts = group.needs_denormals && flushes_denormals(node.op);
      if (has_room && !conflicts && graph[*later].type.shape == node.type.shape &&
          regions.place_of(*later) == regions.place_of(value))
        last = *later;
    }
    group_of[value.id] = last;
    FusionGroup& group = groups[last];
    group.nodes.insert(group.nodes.begin(), value);
    if (is_anchor) group.anchor = value;
    group.needs_denormals |= needs_denormals[value.id] && !flushes_denormals(node.op);
  }
  return groups;
}

FusedComputation lower_group(const Graph& graph, const FusionGroup& group) {
  if (group.anchor && is_irregular(graph[*group.anchor].op))
    return {.operands = graph[*group.anchor].inputs};
  const auto lower_node = [&](const Node& node) {
    return lower(node.op, graph.types_of(node.inputs));
  };
  FusedComputation fused{lower_node(graph[group.anchor.value_or(group.nodes[0])])};
  std::map<Value, te::Expr> computed;
  if (group.anchor) {
    fused.operands = graph[*group.anchor].inputs;
    computed.emplace(*group.anchor, fused.computation.result().value);
  }
  for (const Value value : group.nodes) {
    if (value == group.anchor) continue;
    const Node& node = graph[value];
    const auto resolve_load = [&](const te::Expr& expr) -> std::optional<te::Expr> {
      if (!expr->is_load()) return std::nullopt;
      const Value input = node.inputs[expr->source.index];
      if (!computed.contains(input)) {
        if (std::optional<te::Expr> literal = as_literal(graph, node, input)) return literal;
        computed.emplace(
            input, te::load(te::operand(std::ssize(fused.operands)), expr->dtype, expr->args));
        fused.operands.push_back(input);
      }
      return computed.at(input);
    };
    computed.emplace(value, te::rewrite(lower_node(node).result().value, resolve_load));
  }
  fused.computation.stages.back().value = computed.at(group.nodes.back());
  return fused;
}

}  // namespace nncc
