#include <algorithm>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace nncc {
namespace {

bool is_movement(const Node& node) {
  return node.as<op::Reshape>() != nullptr || node.as<op::Transpose>() != nullptr;
}

/// What `value` is a rearrangement of. Empty after so many steps as only pile up in a long chain of
/// pointwise operators and movements, where crossing them all would take quadratic time.
std::optional<Value> origin_of(const Builder& builder, Value value) {
  constexpr int kMostSteps = 16;
  for (int step = 0; step <= kMostSteps; ++step) {
    const Node node = builder.node(value);
    if (!is_movement(node)) return value;
    value = node.inputs[0];
  }
  return std::nullopt;
}

/// `operand` as it must be to meet the input of `movement` instead of its result.
std::optional<Value> move_back(Builder& builder, Value operand, const Node& movement) {
  if (const auto* transpose = movement.as<op::Transpose>()) {
    return builder.transpose(operand, inverse_permutation(transpose->order));
  }
  const Shape& after = movement.type.shape;
  const Shape before = builder.shape(movement.inputs[0]);
  const Shape shape = builder.shape(operand);
  if (shape == after) return builder.reshape(operand, before);

  // A broadcast operand may vary only along the trailing axes that the reshape leaves alone.
  const auto kept =
      std::mismatch(after.rbegin(), after.rend(), before.rbegin(), before.rend()).first -
      after.rbegin();
  if (element_count({shape.begin(), shape.end() - kept}) != 1) return std::nullopt;
  Shape moved(before.size() - kept, 1);
  moved.insert(moved.end(), shape.end() - kept, shape.end());
  return builder.reshape(operand, moved);
}

/// Applies `op` before all the movement that leads to operand number `leader`.
Value apply_early(Builder& builder, const Op& op, const Values& operands, size_t leader) {
  const Node movement = builder.node(operands[leader]);
  if (!is_movement(movement) || !origin_of(builder, operands[leader]))
    return builder.add(op, operands);
  Values moved;
  for (const Value operand : operands) {
    const std::optional<Value> back = move_back(builder, operand, movement);
    if (!back) return builder.add(op, operands);
    moved.push_back(*back);
  }
  return builder.add(movement.op, {apply_early(builder, op, moved, leader)});
}

/// The part of `operand` that meets part number `index` of `joined`, unless it would be a copy.
std::optional<Value> part_of(Builder& builder, Value operand, const Node& joined, size_t index) {
  const int64_t axis = joined.as<op::Concat>()->axis;
  const Node node = builder.node(operand);
  if (node.type.shape[axis] == 1) return operand;
  const auto size_of = [&](Value part) { return builder.shape(part)[axis]; };
  if (node.as<op::Concat>() != nullptr && node.as<op::Concat>()->axis == axis &&
      std::ranges::equal(node.inputs, joined.inputs, {}, size_of, size_of))
    return node.inputs[index];
  if (!builder.constant_value(operand)) return std::nullopt;
  Formula start;
  for (const Value part : std::span(joined.inputs).first(index)) start = start + size_of(part);
  return builder.slice(operand, axis, start, size_of(joined.inputs[index]));
}

/// Applies `op` to each part of the concat that is operand number `leader`.
std::optional<Value> apply_to_parts(Builder& builder, const Op& op, const Values& operands,
                                    size_t leader) {
  // More would be mostly small kernels.
  constexpr size_t kMostParts = 8;
  const Node joined = builder.node(operands[leader]);
  if (joined.as<op::Concat>() == nullptr || joined.inputs.size() > kMostParts) return std::nullopt;
  Values results;
  for (size_t index = 0; index < joined.inputs.size(); ++index) {
    Values parts;
    for (const Value operand : operands) {
      const std::optional<Value> part = part_of(builder, operand, joined, index);
      if (!part) return std::nullopt;
      parts.push_back(*part);
    }
    results.push_back(apply_early(builder, op, parts, leader));
  }
  return builder.add(joined.op, results);
}

/// The full-sized operand whose data is made last: its kernel is the one to fuse with.
std::optional<size_t> find_leader(const Builder& builder, const Values& operands,
                                  const Shape& shape) {
  std::optional<size_t> leader;
  Value latest;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Value origin = origin_of(builder, operands[i]).value_or(operands[i]);
    if (origin > latest && builder.shape(operands[i]) == shape && !builder.constant_value(origin)) {
      leader = i;
      latest = origin;
    }
  }
  return leader;
}

}  // namespace

Graph hoist_pointwise(const Graph& graph) {
  const Uses uses(graph);
  const auto is_pointwise_node = [&](Value value) { return is_pointwise(graph[value].op); };
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    if (!is_pointwise_node(old)) return std::nullopt;
    const Values operands = rewriter.mapped_inputs(old);
    const std::optional<size_t> leader =
        find_leader(rewriter.builder(), operands, graph[old].type.shape);
    if (!leader) return std::nullopt;
    // A concat that others read has to exist anyway.
    const Value source = graph[old].inputs[*leader];
    if (!uses.is_root(source) && std::ranges::all_of(uses.consumers(source), is_pointwise_node)) {
      if (const auto joined = apply_to_parts(rewriter.builder(), graph[old].op, operands, *leader))
        return joined;
    }
    return apply_early(rewriter.builder(), graph[old].op, operands, *leader);
  });
}

}  // namespace nncc
