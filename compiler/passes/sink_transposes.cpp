#include <algorithm>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "support/overloaded.h"

namespace nncc {
namespace {

std::optional<Ints> transpose_order(const Builder& builder, Value value) {
  const Node node = builder.node(value);
  const auto* transpose = node.as<op::Transpose>();
  return transpose != nullptr ? std::optional(transpose->order) : std::nullopt;
}

/// `op` for operands that lack the transpose by `order`, if there is such an operator.
std::optional<Op> before_transpose(const Op& op, const Ints& order) {
  const Ints inverse = inverse_permutation(order);
  const auto moved = [&](const Ints& axes) { return permuted(order, axes); };
  using Result = std::optional<Op>;
  return std::visit(
      Overloaded{
          [&](const op::Concat& concat) -> Result { return op::Concat{order[concat.axis]}; },
          [&](const op::Gather& gather) -> Result { return op::Gather{order[gather.axis]}; },
          [&](const op::Resize& resize) -> Result { return op::Resize{moved(resize.axes)}; },
          [&](const op::Reduce& reduce) -> Result {
            return op::Reduce{reduce.combine, moved(reduce.axes)};
          },
          [&](const op::Softmax& softmax) -> Result {
            return op::Softmax{order[softmax.axis], softmax.logarithm};
          },
          [&](const op::Normalize&) -> Result {
            return order.back() == std::ssize(order) - 1 ? Result(op) : std::nullopt;
          },
          [&](const op::Pad& pad) -> Result {
            return op::Pad{permuted(pad.before, inverse), permuted(pad.after, inverse), pad.mode};
          },
          [&](const op::Expect& expect) -> Result {
            return op::Expect{permuted(expect.shape, inverse)};
          },
          [&](const op::Slice& slice) -> Result {
            return op::Slice{permuted(slice.starts, inverse), permuted(slice.steps, inverse),
                             permuted(slice.shape, inverse)};
          },
          [&](const auto&) -> Result { return is_pointwise(op) ? Result(op) : std::nullopt; },
      },
      op);
}

std::optional<Value> sink_through(Builder& builder, const Node& node, Values inputs) {
  const bool joins = node.as<op::Concat>() != nullptr;
  const auto data = std::span(inputs).first(joins || is_pointwise(node.op) ? inputs.size() : 1);
  if (node.as<op::Gather>() != nullptr && builder.rank(inputs[1]) != 1) return std::nullopt;
  // An operand that is broadcast must not dictate the layout of a larger one.
  const auto leader = std::ranges::find_if(data, [&](Value value) {
    const bool is_broadcast = is_pointwise(node.op) && builder.shape(value) != node.type.shape;
    return !is_broadcast && transpose_order(builder, value);
  });
  const std::optional<Ints> order =
      leader == data.end() ? std::nullopt : transpose_order(builder, *leader);
  if (!order) return std::nullopt;
  const std::optional<Op> op = before_transpose(node.op, *order);
  if (!op) return std::nullopt;
  for (Value& value : data) value = builder.transpose(value, inverse_permutation(*order));
  return builder.transpose(builder.add(*op, inputs), *order);
}

/// A run of elements that lies within one axis both before and after a reshape.
struct Factor {
  Dim size;
  int64_t from_axis;
  int64_t to_axis;
};

/// The factors of a reshape in row-major order, unless it cuts across axes, as [6, 4] to [4, 6].
std::optional<std::vector<Factor>> common_factors(Shape from, Shape to) {
  std::vector<Factor> factors;
  for (int64_t i = 0, j = 0; i < std::ssize(from) && j < std::ssize(to);) {
    const Dim size = divide_exactly(from[i], to[j]) ? to[j] : from[i];
    const std::optional<Formula> from_rest = divide_exactly(from[i], size);
    const std::optional<Formula> to_rest = divide_exactly(to[j], size);
    if (!from_rest || !to_rest || from_rest->lowest() < 0 || to_rest->lowest() < 0)
      return std::nullopt;
    if (size != 1) factors.push_back({size, i, j});
    from[i] = *from_rest;
    to[j] = *to_rest;
    if (from[i] == 1) ++i;
    if (to[j] == 1) ++j;
  }
  if (std::ssize(factors) > kMaxRank) return std::nullopt;
  return factors;
}

/// Reshapes the data as it lies in memory, and leaves the order of the new axes to a transpose.
/// Only factors that the reshape interleaves, as in a channel or pixel shuffle, have to move.
std::optional<Value> sink_through_reshape(Builder& builder, Value transposed, const Shape& sizes) {
  const std::optional<Ints> order = transpose_order(builder, transposed);
  if (!order) return std::nullopt;
  const auto factors = common_factors(builder.shape(transposed), sizes);
  if (!factors) return std::nullopt;

  Ints in_memory = iota(0, std::ssize(*factors));
  std::ranges::stable_sort(in_memory, {},
                           [&](int64_t i) { return (*order)[(*factors)[i].from_axis]; });
  Shape factor_shape;
  Ints axes;  // The result's axes, by where their outermost factor is in memory.
  for (const Factor& factor : permuted(*factors, in_memory)) {
    factor_shape.push_back(factor.size);
    if (std::ranges::count(axes, factor.to_axis) == 0) axes.push_back(factor.to_axis);
  }
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    if (sizes[axis] == 1) axes.insert(axes.begin() + std::min(axis, std::ssize(axes)), axis);
  }
  const Ints position_of_axis = inverse_permutation(axes);
  Ints regrouped = iota(0, std::ssize(*factors));
  std::ranges::stable_sort(regrouped, {},
                           [&](int64_t i) { return position_of_axis[(*factors)[i].to_axis]; });

  const Ints regrouping = permuted(inverse_permutation(in_memory), regrouped);
  // As when the heads of attention are joined: the data has to move, and its rows are in order.
  // Those of a pixel shuffle are too short to count.
  constexpr int64_t kShortestRow = 8;
  if (!std::ranges::is_sorted(regrouping) && order->back() == std::ssize(*order) - 1 &&
      builder.shape(transposed).back().highest() >= kShortestRow)
    return std::nullopt;
  Value value = builder.reshape(builder.node(transposed).inputs[0], factor_shape);
  value = builder.transpose(value, regrouping);
  value = builder.reshape(value, permuted(sizes, axes));
  return builder.transpose(value, position_of_axis);
}

}  // namespace

Graph sink_transposes(const Graph& graph) {
  return Rewriter::run(graph, [&](Rewriter& rewriter, Value old) -> std::optional<Value> {
    const Node& node = graph[old];
    const Values inputs = rewriter.mapped_inputs(old);
    if (inputs.empty() || is_control(node.op)) return std::nullopt;
    if (node.as<op::Reshape>() != nullptr) {
      return sink_through_reshape(rewriter.builder(), inputs[0], node.type.shape);
    }
    return sink_through(rewriter.builder(), node, inputs);
  });
}

}  // namespace nncc
