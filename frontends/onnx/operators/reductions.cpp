#include "frontends/compose/selection.h"
#include "frontends/compose/shapes.h"
#include "frontends/onnx/operators.h"

namespace nncc::onnx_import {
namespace {

using enum ScalarOp;
using Reducer = Value (*)(Builder&, Value, const Ints&);

Value drop_axes_unless_kept(OnnxNode& node, Value reduced, const Ints& axes) {
  return node.flag("keepdims", true) ? reduced : compose::drop_axes(node.builder(), reduced, axes);
}

/// The axes were an attribute until opset `kAxesMovedIn`.
template <Reducer kReducer, int64_t kAxesMovedIn = 18>
Values reduction(OnnxNode& node) {
  const Value x = node.input(0);
  const int64_t rank = node.builder().rank(x);
  Ints axes =
      compose::normalize_axes(node.moved_ints("axes", 1, kAxesMovedIn).value_or(Ints()), rank);
  const bool none_means_none = node.opset() >= kAxesMovedIn && node.flag("noop_with_empty_axes");
  if (axes.empty() && !none_means_none) axes = iota(0, rank);
  return {drop_axes_unless_kept(node, kReducer(node.builder(), x, axes), axes)};
}

template <Reducer kReducer>
Values global_pool(OnnxNode& node) {
  const Value x = node.input(0);
  return {kReducer(node.builder(), x, iota(2, node.builder().rank(x)))};
}

template <ScalarOp kCombine>
Value combined(Builder& builder, Value x, const Ints& axes) {
  return builder.reduce(kCombine, x, axes);
}

Value mean(Builder& builder, Value x, const Ints& axes) { return builder.mean(x, axes); }
Value l1(Builder& builder, Value x, const Ints& axes) {
  return builder.reduce(Add, builder.apply(Abs, {x}), axes);
}

Value sum_of_squares(Builder& builder, Value x, const Ints& axes) {
  return builder.reduce(Add, builder.apply(Multiply, {x, x}), axes);
}

Value l2(Builder& builder, Value x, const Ints& axes) {
  return builder.apply(Sqrt, {sum_of_squares(builder, x, axes)});
}

template <ScalarOp kExtreme>
Values position_of(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const int64_t axis = node.axis(x, 0);
  const Value found =
      compose::position_of_extreme(builder, x, kExtreme, axis, node.flag("select_last_index"));
  return {drop_axes_unless_kept(node, builder.cast(found, DType::Int64), {axis})};
}

constexpr Operator kOperators[] = {
    {"ArgMax", position_of<Max>},
    {"ArgMin", position_of<Min>},
    {"GlobalAveragePool", global_pool<mean>},
    {"GlobalMaxPool", global_pool<combined<Max>>},
    {"ReduceL1", reduction<l1>},
    {"ReduceL2", reduction<l2>},
    {"ReduceMax", reduction<combined<Max>>},
    {"ReduceMean", reduction<mean>},
    {"ReduceMin", reduction<combined<Min>>},
    {"ReduceProd", reduction<combined<Multiply>>},
    {"ReduceSum", reduction<combined<Add>, 13>},
    {"ReduceSumSquare", reduction<sum_of_squares>},
};

}  // namespace

std::span<const Operator> reduction_operators() { return kOperators; }

}  // namespace nncc::onnx_import
