#include "compiler/ops/pool.h"

#include "compiler/ops/checks.h"

namespace nncc::op {
namespace {

/// How many taps an average counts on one spatial axis of `size`.
te::Expr counted_taps(const Pool& pool, int64_t axis, const Dim& size) {
  const Window& window = pool.window;
  const bool with_padding = pool.kind == PoolKind::AverageWithPadding;
  const int64_t ignored_before = with_padding ? 0 : window.pads_before[axis];
  const int64_t ignored_after = with_padding ? pool.overhang[axis] : window.pads_after[axis];
  if (ignored_before == 0 && ignored_after == 0) return pool.kernel[axis];

  const int64_t dilation = window.dilations[axis];
  const auto taps_below = [&](const Formula& padded_position) {
    const te::Expr distance = padded_position - te::axis(axis + 1) * window.strides[axis];
    return te::min((te::max(distance, 0) + (dilation - 1)) / dilation, pool.kernel[axis]);
  };
  const Dim padded_size = window.pads_before[axis] + size + window.pads_after[axis];
  return taps_below(padded_size - ignored_after) - taps_below(ignored_before);
}

}  // namespace

TensorType Pool::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 1);
  const TensorType& input = inputs[0];
  if (kind == PoolKind::Sum) {
    require(is_byte(input.dtype), "expected int8 or uint8, and got {}", name_of(input.dtype));
  } else if (kind != PoolKind::Max) {
    check_float(input);
  }
  window.check(input, kernel);
  check_length("overhangs", overhang, window.rank());
  return {kind == PoolKind::Sum ? DType::Int32 : input.dtype,
          window.slide(input, kernel, input.shape.back())};
}

te::Computation Pool::lower(TensorTypes inputs, const TensorType& result) const {
  const DType dtype = result.dtype;
  te::Reduction reduction{kind == PoolKind::Max ? ScalarOp::Max : ScalarOp::Add, to_shape(kernel),
                          te::literal(dtype, 0)};
  const te::Expr outside =
      kind == PoolKind::Max ? reduction.identity() : te::literal(inputs[0].dtype, 0);
  reduction.term =
      te::cast(dtype, window.load_tap(te::operand(0), te::axis(result.rank() - 1), outside));
  te::Expr value = te::reduced(dtype);
  if (kind != PoolKind::Max && kind != PoolKind::Sum) {
    te::Expr count = counted_taps(*this, 0, inputs[0].shape[1]);
    for (int64_t axis = 1; axis < window.rank(); ++axis) {
      count = count * counted_taps(*this, axis, inputs[0].shape[axis + 1]);
    }
    // A window with no counted tap gives 0.
    const te::Expr divisor = te::cast(DType::Float64, te::max(count, 1));
    // One scalar division serves all channels. In float64, its product rounds as a quotient would.
    value = dtype == DType::Float64
                ? value / divisor
                : te::cast(dtype, te::cast(DType::Float64, value) *
                                      (te::literal(DType::Float64, 1) / divisor));
  }
  return te::single_stage({result.shape, value, reduction});
}

}  // namespace nncc::op
