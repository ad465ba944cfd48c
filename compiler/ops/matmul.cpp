#include "compiler/ops/matmul.h"

#include "compiler/ops/checks.h"

namespace nncc::op {

TensorType MatMul::infer(TensorTypes inputs) {
  check_operand_count(inputs, 2);
  const bool is_narrow = inputs[1].dtype == DType::Float16 || inputs[1].dtype == DType::Int8;
  if (inputs[0].dtype != DType::Float32 || !is_narrow) check_same_dtype(inputs[0], inputs[1]);
  const Shape& left = inputs[0].shape;
  const Shape& right = inputs[1].shape;
  const size_t rank = left.size();
  if (rank < 2 || right.size() != rank || left[rank - 1] != right[rank - 2] ||
      inputs[0].dtype == DType::Bool) {
    fail("cannot multiply matrices of types {} and {}", to_string(inputs[0]), to_string(inputs[1]));
  }
  Shape shape = broadcast_shapes({left.begin(), left.end() - 2}, {right.begin(), right.end() - 2});
  shape.push_back(left[rank - 2]);
  shape.push_back(right[rank - 1]);
  return {inputs[0].dtype, shape};
}

te::Computation MatMul::lower(TensorTypes inputs, const TensorType& result) {
  const int64_t rank = result.rank();
  const auto factor = [&](int64_t operand, int64_t depth_axis) {
    te::Exprs coordinates = te::axes(rank);
    coordinates[depth_axis] = te::axis(rank);
    return te::cast(result.dtype, te::load_broadcast(te::operand(operand), inputs[operand].dtype,
                                                     inputs[operand].shape, coordinates));
  };
  const te::Reduction sum{
      ScalarOp::Add, {inputs[0].shape.back()}, factor(0, rank - 1) * factor(1, rank - 2)};
  return te::single_stage({result.shape, te::reduced(result.dtype), sum});
}

}  // namespace nncc::op
