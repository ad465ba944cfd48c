// Operators that make a tensor from shapes and a few numbers.

#include "frontends/compose/selection.h"
#include "frontends/compose/sizes.h"
#include "frontends/compose/term.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

Value integers(Node& node, const Ints& sizes, const Shape& values) {
  return node.builder().integers(node.result_type("out_type", DType::Int32), sizes,
                                 {values.begin(), values.end()});
}

Values shapes(Node& node) {
  Values results;
  for (const Value x : node.all_inputs())
    results.push_back(integers(node, {node.builder().rank(x)}, node.builder().shape(x)));
  return results;
}

Values size(Node& node) {
  return {integers(node, {}, {element_count(node.builder().shape(node.input(0)))})};
}

Values rank(Node& node) { return {integers(node, {}, {node.builder().rank(node.input(0))})}; }

Values broadcast_shape(Node& node) {
  const Shape shape = broadcast_shapes(node.shape_input(0), node.shape_input(1));
  return {node.builder().integers(node.builder().dtype(node.input(0)), {std::ssize(shape)},
                                  {shape.begin(), shape.end()})};
}

Values fill(Node& node) {
  Builder& builder = node.builder();
  return {builder.broadcast(builder.reshape(node.input(1), {}), node.shape_input(0))};
}

template <int kValue>
Values filled_like(Node& node) {
  Builder& builder = node.builder();
  return {builder.broadcast(builder.scalar(node.input(0), kValue), builder.shape(node.input(0)))};
}

Values range(Node& node) {
  if (const auto steps =
          compose::range(node.builder(), node.input(0), node.input(1), node.input(2)))
    return {*steps};
  throw node.unbounded(1);
}

Values evenly_spaced(Node& node) {
  Builder& builder = node.builder();
  const Dim count = node.size_input(2);
  const auto wide = [&](size_t index) {
    return compose::Term{&builder, builder.reshape(node.input(index), {})}.cast(DType::Float64);
  };
  const compose::Term steps{&builder, compose::positions(builder, count, 0, 1, DType::Float64)};
  const compose::Term step = (wide(1) - wide(0)) / steps.of(max(count - 1, 1));
  return {(steps * step + wide(0)).cast(builder.dtype(node.input(0))).value};
}

constexpr Operator kConstantOperators[] = {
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

std::span<const Operator> constant_operators() { return kConstantOperators; }

}  // namespace nncc::tensorflow
