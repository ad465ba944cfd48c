// Operators that make a tensor from shapes and a few numbers.

#include <cmath>

#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

Value integers(Node& node, const Ints& sizes, const Ints& values) {
  return node.builder().constant(
      Tensor::of_integers(node.result_type("out_type", DType::Int32), sizes, values));
}

Values shapes(Node& node) {
  Values results;
  for (const Value x : node.all_inputs())
    results.push_back(integers(node, {node.builder().rank(x)}, node.builder().sizes(x)));
  return results;
}

Values size(Node& node) {
  return {integers(node, {}, {product(node.builder().sizes(node.input(0)))})};
}
Values rank(Node& node) { return {integers(node, {}, {node.builder().rank(node.input(0))})}; }

Values broadcast_shape(Node& node) {
  const Ints sizes =
      to_sizes(broadcast_shapes(to_shape(node.ints_input(0)), to_shape(node.ints_input(1))));
  return {node.builder().constant(
      Tensor::of_integers(node.builder().dtype(node.input(0)), {std::ssize(sizes)}, sizes))};
}

Values fill(Node& node) {
  Builder& builder = node.builder();
  return {builder.broadcast(builder.reshape(node.input(1), {}), to_shape(node.ints_input(0)))};
}

template <int kValue>
Values filled_like(Node& node) {
  Builder& builder = node.builder();
  return {builder.broadcast(builder.scalar(node.input(0), kValue), builder.shape(node.input(0)))};
}

double number_input(Node& node, size_t index) {
  const std::vector<double> values = node.constant_input(index).reals();
  require(values.size() == 1, "expected one number as input {}, and got {}", index, values.size());
  return values[0];
}

Values steps(Node& node, double start, double step, double count) {
  require(count >= 0 && count <= kMaxElements, "it would have {} elements", count);
  std::vector<double> values(static_cast<size_t>(count));
  for (size_t i = 0; i < values.size(); ++i) values[i] = start + static_cast<double>(i) * step;
  return {node.builder().constant(
      Tensor::of_reals(node.builder().dtype(node.input(0)), {std::ssize(values)}, values))};
}

Values range(Node& node) {
  const double start = number_input(node, 0);
  const double step = number_input(node, 2);
  const double limit = number_input(node, 1);
  // In float32, 0.3 / 0.1 is 3, as the user meant.
  const bool is_single = node.builder().dtype(node.input(0)) == DType::Float32;
  const double count = is_single ? static_cast<float>(limit - start) / static_cast<float>(step)
                                 : (limit - start) / step;
  return steps(node, start, step, std::ceil(count));
}

Values evenly_spaced(Node& node) {
  const double start = number_input(node, 0);
  const double count = number_input(node, 2);
  return steps(node, start, count > 1 ? (number_input(node, 1) - start) / (count - 1) : 0, count);
}

constexpr Operator kOperators[] = {
    {"BroadcastArgs", "BROADCAST_ARGS", broadcast_shape},
    {"Fill", "FILL", fill},
    {"LinSpace", "", evenly_spaced},
    {"OnesLike", "", filled_like<1>},
    {"Range", "RANGE", range},
    {"Rank", "RANK", rank},
    {"Shape ShapeN VariableShape", "SHAPE", shapes},
    {"Size", "", size},
    {"ZerosLike", "ZEROS_LIKE", filled_like<0>},
};

}  // namespace

std::span<const Operator> constant_operators() { return kOperators; }

}  // namespace nncc::tensorflow
