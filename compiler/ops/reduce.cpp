#include "compiler/ops/reduce.h"

#include <algorithm>
#include <array>

#include "compiler/ops/checks.h"

namespace nncc::op {

TensorType Reduce::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 1);
  check_distinct_axes(axes, inputs[0]);
  require(combine == ScalarOp::Add || combine == ScalarOp::Multiply || combine == ScalarOp::Min ||
              combine == ScalarOp::Max,
          "cannot reduce with {}", name_of(combine));
  Shape shape = inputs[0].shape;
  for (const int64_t axis : axes) shape[axis] = 1;
  return {result_type(combine, std::array{inputs[0].dtype, inputs[0].dtype}), shape};
}

te::Computation Reduce::lower(TensorTypes inputs, const TensorType& result) const {
  te::Exprs coordinates = te::axes(result.rank());
  Shape extents;
  for (int64_t axis = 0; axis < result.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) continue;
    coordinates[axis] = te::axis(result.rank() + std::ssize(extents));
    extents.push_back(inputs[0].shape[axis]);
  }
  const te::Expr term = te::load(te::operand(0), result.dtype, coordinates);
  return te::single_stage({result.shape, te::reduced(result.dtype), {{combine, extents, term}}});
}

}  // namespace nncc::op
