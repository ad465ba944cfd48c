#include "compiler/ops/resize.h"

#include "compiler/ops/checks.h"

namespace nncc::op {

TensorType Resize::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 1 + 2 * axes.size());
  check_distinct_axes(axes, inputs[0]);
  Shape shape = inputs[0].shape;
  for (size_t i = 0; i < axes.size(); ++i) {
    const TensorType& positions = inputs[1 + 2 * i];
    const TensorType& weights = inputs[2 + 2 * i];
    require(positions.dtype == DType::Int32 && positions.rank() == 2 &&
                positions.shape[1].lowest() > 0 && weights.shape == positions.shape,
            "the tables of a resize must be int32 positions and weights, both [size, taps]");
    if (positions.shape[1] != 1) check_same_dtype(inputs[0], weights);
    require(shape[axes[i]].lowest() > 0, "cannot resize an empty axis");
    shape[axes[i]] = positions.shape[0];
  }
  return {inputs[0].dtype, shape};
}

te::Computation Resize::lower(TensorTypes inputs, const TensorType& result) const {
  te::Exprs coordinates = te::axes(result.rank());
  std::optional<te::Expr> weight;
  Shape extents;
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const int64_t axis = axes[i];
    te::Exprs entry = {te::axis(axis), 0};
    if (const int64_t taps = inputs[1 + 2 * i].shape[1].value(); taps > 1) {
      entry[1] = te::axis(result.rank() + std::ssize(extents));
      extents.emplace_back(taps);
      const te::Expr factor = te::load(te::operand(2 + 2 * i), result.dtype, entry);
      weight = weight ? *weight * factor : factor;
    }
    const te::Expr position = te::load(te::operand(1 + 2 * i), DType::Int32, entry);
    coordinates[axis] = te::clamp(te::cast(DType::Index, position), 0, inputs[0].shape[axis] - 1);
  }
  const te::Expr element = te::load(te::operand(0), result.dtype, coordinates);
  if (!weight) return te::single_stage({result.shape, element});
  return te::single_stage(
      {result.shape, te::reduced(result.dtype), {{ScalarOp::Add, extents, element * *weight}}});
}

}  // namespace nncc::op
