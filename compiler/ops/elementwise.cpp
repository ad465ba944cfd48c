#include "compiler/ops/elementwise.h"

#include "compiler/ops/checks.h"

namespace nncc::op {

Shape pointwise_shape(TensorTypes inputs) {
  Shape shape;
  for (const TensorType& input : inputs) {
    require(input.rank() == inputs[0].rank(), "elementwise operands differ in rank");
    shape = broadcast_shapes(shape, input.shape);
  }
  return shape;
}

te::Exprs pointwise_operands(TensorTypes inputs) {
  te::Exprs operands;
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    operands.push_back(te::load_broadcast(te::operand(i), inputs[i].dtype, inputs[i].shape,
                                          te::axes(inputs[i].rank())));
  }
  return operands;
}

TensorType Elementwise::infer(TensorTypes inputs) const {
  const Shape shape = pointwise_shape(inputs);
  std::vector<DType> dtypes;
  for (const TensorType& input : inputs) dtypes.push_back(input.dtype);
  return {result_type(op, dtypes), shape};
}

te::Computation Elementwise::lower(TensorTypes inputs, const TensorType& result) const {
  return te::single_stage({result.shape, te::apply(op, pointwise_operands(inputs))});
}

TensorType Cast::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 1);
  return {to, inputs[0].shape};
}

te::Computation Cast::lower(TensorTypes inputs, const TensorType& result) const {
  const te::Expr element = te::load(te::operand(0), inputs[0].dtype, te::axes(result.rank()));
  return te::single_stage({result.shape, te::cast(to, element)});
}

}  // namespace nncc::op
