#include "compiler/ops/quantization.h"

#include "compiler/ops/checks.h"
#include "compiler/ops/elementwise.h"

namespace nncc::op {
namespace {

te::Expr int32(int64_t value) { return te::integer_literal(DType::Int32, value); }

/// `x` is small enough for Nearest.
te::Expr rounded(const te::Expr& x, Rounding rounding) {
  const auto real = [&](double value) { return te::literal(x->dtype, value); };
  te::Expr even = x->dtype == DType::Float32
                      ? te::apply(ScalarOp::Nearest, {x})
                      : te::cast(DType::Int32, te::apply(ScalarOp::Round, {x}));
  if (rounding == Rounding::Even) return even;
  const te::Expr rest = x - te::cast(x->dtype, even);
  const te::Expr went_down = te::apply(ScalarOp::Equal, {rest, real(0.5)});
  te::Expr up = te::select(went_down, even + int32(1), even);
  if (rounding == Rounding::Up) return up;
  const te::Expr went_up = te::apply(ScalarOp::Equal, {rest, real(-0.5)});
  return te::select(te::less(x, real(0)), te::select(went_up, even - int32(1), even), up);
}

}  // namespace

TensorType Quantize::infer(TensorTypes inputs) {
  check_operand_count(inputs, 3);
  check_float(inputs[0]);
  check_same_dtype(inputs[0], inputs[1]);
  const DType dtype = inputs[2].dtype;
  require(is_integer(dtype) && byte_size(dtype) <= 2, "cannot quantize to {}", name_of(dtype));
  return {dtype, pointwise_shape(inputs)};
}

te::Computation Quantize::lower(TensorTypes inputs, const TensorType& result) const {
  const te::Exprs operands = pointwise_operands(inputs);
  const te::Expr& scale = operands[1];
  const te::Expr steps = multiplies ? operands[0] * scale : operands[0] / scale;
  // Beyond these bounds, every type saturates.
  const te::Expr low = te::literal(steps->dtype, -0x1p17);
  const te::Expr high = te::literal(steps->dtype, 0x1p17);
  const te::Expr above = te::select(te::less(low, steps), steps, low);
  const te::Expr bounded = te::select(te::less(above, high), above, high);
  const te::Expr shifted = rounded(bounded, rounding) + te::cast(DType::Int32, operands[2]);
  const te::Expr saturated =
      te::clamp(shifted, int32(lowest_integer(result.dtype)), int32(highest_integer(result.dtype)));
  return te::single_stage({result.shape, te::cast(result.dtype, saturated)});
}

TensorType Dequantize::infer(TensorTypes inputs) {
  check_operand_count(inputs, 3);
  check_same_dtype(inputs[0], inputs[2]);
  require(is_integer(inputs[0].dtype) && inputs[1].dtype == DType::Float32,
          "cannot dequantize {} with a scale of {}", name_of(inputs[0].dtype),
          name_of(inputs[1].dtype));
  return {DType::Float32, pointwise_shape(inputs)};
}

te::Computation Dequantize::lower(TensorTypes inputs, const TensorType& result) {
  const te::Exprs operands = pointwise_operands(inputs);
  const DType stored = inputs[0].dtype;
  const DType wide = byte_size(stored) < 4 || stored == DType::Int32 ? DType::Int32 : DType::Int64;
  const te::Expr steps = te::cast(wide, operands[0]) - te::cast(wide, operands[2]);
  return te::single_stage({result.shape, te::cast(DType::Float32, steps) * operands[1]});
}

TensorType Rescale::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 3);
  for (const TensorType& input : inputs) check_same_dtype(input, {DType::Int32});
  require(rounding != Rounding::Even, "a fixed-point product does not round to even");
  return {DType::Int32, pointwise_shape(inputs)};
}

te::Computation Rescale::lower(TensorTypes inputs, const TensorType& result) const {
  const te::Exprs operands = pointwise_operands(inputs);
  const te::Expr high = te::apply(ScalarOp::MultiplyHigh, {operands[0], operands[1]});
  const te::Expr shift = te::apply(ScalarOp::And, {operands[2], int32(31)});
  const te::Expr half =
      te::apply(ScalarOp::ShiftRight, {int32(int64_t{1} << 30), int32(31) - shift});
  te::Expr nudged = high + half;
  if (rounding == Rounding::Away) {
    const te::Expr sign = te::apply(ScalarOp::ShiftRight, {high, int32(31)});
    nudged = nudged - te::apply(ScalarOp::And, {sign, te::min(shift, int32(1))});
  }
  return te::single_stage({result.shape, te::apply(ScalarOp::ShiftRight, {nudged, shift})});
}

}  // namespace nncc::op
