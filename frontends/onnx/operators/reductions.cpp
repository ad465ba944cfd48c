#include "frontends/compose/math.h"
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

/// Integers are computed as float64.
template <Reducer kOfReals>
Value as_reals(Builder& builder, Value x, const Ints& axes) {
  const DType dtype = builder.dtype(x);
  return builder.cast(
      kOfReals(builder, builder.cast(x, is_float(dtype) ? dtype : DType::Float64), axes), dtype);
}

Value l2(Builder& builder, Value x, const Ints& axes) {
  return builder.apply(Sqrt, {sum_of_squares(builder, x, axes)});
}

Value log_sum(Builder& builder, Value x, const Ints& axes) {
  return builder.apply(Log, {builder.reduce(Add, x, axes)});
}

Value log_sum_exp(Builder& builder, Value x, const Ints& axes) {
  const Value largest = builder.reduce(Max, x, axes);
  const Value shift =
      builder.apply(Select, {compose::is_finite(builder, largest), largest, builder.scalar(x, 0)});
  return builder.apply(
      Add,
      {log_sum(builder, builder.apply(Exp, {builder.apply(Subtract, {x, shift})}), axes), shift});
}

Values global_lp_pool(OnnxNode& node) {
  Builder& builder = node.builder();
  const auto p = static_cast<double>(node.integer("p", 2));
  const Value powers = builder.apply(Power, builder.apply(Abs, {node.input(0)}), p);
  return {builder.apply(Power, builder.reduce(Add, powers, iota(2, builder.rank(powers))), 1 / p)};
}

template <ScalarOp kCombine>
Values running(OnnxNode& node) {
  const Value x = node.input(0);
  return {compose::scan(node.builder(), x, kCombine,
                        normalize_axis(node.int_input(1), node.builder().rank(x)),
                        node.flag("exclusive"), node.flag("reverse"))};
}

Values running_log_sum_exp(OnnxNode& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  return {compose::scan(
      builder, x, [&](Value a, Value b) { return compose::log_add_exp(builder, a, b); },
      -std::numeric_limits<double>::infinity(), node.axis(x, 0), false, false)};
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

constexpr Operator kReductionOperators[] = {
    {"ArgMax", position_of<Max>},
    {"ArgMin", position_of<Min>},
    {"CumProd", running<Multiply>},
    {"CumSum", running<Add>},
    {"GlobalAveragePool", global_pool<mean>},
    {"GlobalLpPool", global_lp_pool},
    {"GlobalMaxPool", global_pool<combined<Max>>},
    {"LogCumSumExp", running_log_sum_exp},
    {"ReduceL1", reduction<l1>},
    {"ReduceL2", reduction<as_reals<l2>>},
    {"ReduceLogSum", reduction<as_reals<log_sum>>},
    {"ReduceLogSumExp", reduction<as_reals<log_sum_exp>>},
    {"ReduceMax", reduction<combined<Max>>},
    {"ReduceMean", reduction<mean>},
    {"ReduceMin", reduction<combined<Min>>},
    {"ReduceProd", reduction<combined<Multiply>>},
    {"ReduceSum", reduction<combined<Add>, 13>},
    {"ReduceSumSquare", reduction<sum_of_squares>},
};

}  // namespace

std::span<const Operator> reduction_operators() { return kReductionOperators; }

}  // namespace nncc::onnx_import
