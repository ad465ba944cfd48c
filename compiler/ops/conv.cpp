#include "compiler/ops/conv.h"

#include "compiler/ops/checks.h"

namespace nncc::op {
namespace {

/// Returns the type of the sums.
DType check_operands(TensorTypes inputs, int64_t groups) {
  const bool is_quantized = inputs.size() == 3 && is_byte(inputs[0].dtype);
  check_operand_count(inputs, is_quantized ? 3 : 2);
  const TensorType& input = inputs[0];
  const TensorType& weights = inputs[1];
  if (is_quantized) {
    require(weights.dtype == DType::Int8 || weights.dtype == DType::Int16,
            "expected weights of int8 or int16, and got {}", name_of(weights.dtype));
    require(inputs[2] == TensorType{input.dtype, {}}, "expected one zero point of {}, and got {}",
            name_of(input.dtype), to_string(inputs[2]));
  } else {
    check_float(input);
    if (input.dtype != DType::Float32 || weights.dtype != DType::Float16)
      check_same_dtype(input, weights);
  }
  require(input.rank() >= 3 && weights.rank() == input.rank(),
          "the input has rank {} and the weights {}; both need the same, of at least 3",
          input.rank(), weights.rank());
  const int64_t outputs = weights.shape.back().value();
  require(groups >= 1 && outputs % groups == 0, "{} output channels cannot form {} groups", outputs,
          groups);
  const Dim expected = weights.shape[weights.rank() - 2] * groups;
  require(input.shape.back() == expected, "the input has {} channels, and the weights expect {}",
          input.shape.back().to_string(), expected.to_string());
  return is_quantized ? DType::Int32 : weights.dtype;
}

/// The element of the input that stands for 0.
te::Expr zero_of(TensorTypes inputs) {
  return inputs.size() == 3 ? te::load(te::operand(2), inputs[0].dtype, {})
                            : te::literal(inputs[0].dtype, 0);
}

/// The input channel that the last reduction axis stands for, within the output channel's group.
te::Expr input_channel(const TensorType& weights, int64_t groups) {
  const Ints sizes = weights.sizes();
  const int64_t rank = weights.rank();
  const te::Expr group =
      groups == 1 ? te::Expr(0) : te::axis(rank - 1) / (sizes[rank - 1] / groups);
  return sizes[rank - 2] == 1 ? group : group * sizes[rank - 2] + te::axis(2 * rank - 2);
}

/// Sums `element` times its weight over the taps and the channels of a group.
te::Computation weighted_sum(te::Expr element, TensorTypes inputs, const TensorType& result) {
  const TensorType& weights = inputs[1];
  element = te::cast(result.dtype, element);
  if (inputs.size() == 3) element = element - te::cast(result.dtype, zero_of(inputs));
  const int64_t rank = result.rank();
  te::Exprs coordinates = te::axes(rank - 1, rank);
  coordinates.push_back(te::axis(rank - 1));
  Shape extents = weights.shape;
  extents.pop_back();
  const te::Expr term =
      element * te::cast(result.dtype, te::load(te::operand(1), weights.dtype, coordinates));
  return te::single_stage(
      {result.shape, te::reduced(result.dtype), {{ScalarOp::Add, extents, term}}});
}

}  // namespace

Ints kernel_of(const TensorType& weights) {
  return to_sizes({weights.shape.begin(), weights.shape.end() - 2});
}

TensorType Conv::infer(TensorTypes inputs) const {
  const DType dtype = check_operands(inputs, groups);
  return {dtype, window.slide(inputs[0], kernel_of(inputs[1]), inputs[1].shape.back())};
}

te::Computation Conv::lower(TensorTypes inputs, const TensorType& result) const {
  const te::Expr element =
      window.load_tap(te::operand(0), input_channel(inputs[1], groups), zero_of(inputs));
  return weighted_sum(element, inputs, result);
}

TensorType TransposedConv::infer(TensorTypes inputs) const {
  const DType dtype = check_operands(inputs, groups);
  const Ints kernel = kernel_of(inputs[1]);
  window.check(inputs[0], kernel);
  Shape shape = inputs[0].shape;
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const Formula full =
        (shape[axis + 1] - 1) * window.strides[axis] + window.span(axis, kernel[axis]);
    shape[axis + 1] = full - window.pads_before[axis] - window.pads_after[axis];
  }
  shape.back() = inputs[1].shape.back();
  return {dtype, shape};
}

te::Computation TransposedConv::lower(TensorTypes inputs, const TensorType& result) const {
  const Ints kernel = kernel_of(inputs[1]);
  te::Exprs coordinates = {te::axis(0)};
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const int64_t stride = window.strides[axis];
    // Whole strides are added and taken off again, so that nothing negative is divided.
    const int64_t shift =
        ceil_div(window.span(axis, kernel[axis]) + std::abs(window.pads_before[axis]), stride);
    const te::Expr position = te::axis(axis + 1) + (window.pads_before[axis] + shift * stride) -
                              te::axis(result.rank() + axis) * window.dilations[axis];
    const te::Expr hits_input = te::apply(ScalarOp::Equal, {position % stride, 0});
    coordinates.push_back(te::select(hits_input, position / stride - shift, -1));
  }
  coordinates.push_back(input_channel(inputs[1], groups));
  return weighted_sum(te::load_or(te::operand(0), coordinates, zero_of(inputs)), inputs, result);
}

}  // namespace nncc::op
