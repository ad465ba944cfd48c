#include "compiler/ops/elementwise.h"

#include "compiler/ops/checks.h"

namespace nncc::op {

TensorType Elementwise::infer(TensorTypes inputs) const {
  std::vector<DType> dtypes;
  Shape shape;
  for (const TensorType& input : inputs) {
    require(input.rank() == inputs[0].rank(), "elementwise operands differ in rank");
    dtypes.push_back(input.dtype);
    shape = broadcast_shapes(shape, input.shape);
  }
  return {result_type(op, dtypes), shape};
}

te::Computation Elementwise::lower(TensorTypes inputs, const TensorType& result) const {
  te::Exprs args;
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    args.push_back(te::load_broadcast(te::operand(i), inputs[i].dtype, inputs[i].sizes(),
                                      te::axes(result.rank())));
  }
  return te::single_stage({result.sizes(), te::apply(op, args)});
}

TensorType Cast::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 1);
  return {to, inputs[0].shape};
}

te::Computation Cast::lower(TensorTypes inputs, const TensorType& result) const {
  const te::Expr element = te::load(te::operand(0), inputs[0].dtype, te::axes(result.rank()));
  return te::single_stage({result.sizes(), te::cast(to, element)});
}

}  // namespace nncc::op
