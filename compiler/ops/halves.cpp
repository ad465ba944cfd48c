#include "compiler/ops/halves.h"

#include "compiler/ops/checks.h"
#include "compiler/ops/elementwise.h"

namespace nncc::op {

TensorType Narrow::infer(TensorTypes inputs) {
  check_operand_count(inputs, 1);
  check_same_dtype(inputs[0], {DType::Float32});
  return {DType::Float16, inputs[0].shape};
}

te::Computation Narrow::lower(TensorTypes inputs, const TensorType& result) {
  return Cast{result.dtype}.lower(inputs, result);
}

TensorType Widen::infer(TensorTypes inputs) {
  check_operand_count(inputs, 1);
  check_same_dtype(inputs[0], {DType::Float16});
  return {DType::Float32, inputs[0].shape};
}

te::Computation Widen::lower(TensorTypes inputs, const TensorType& result) {
  return Cast{result.dtype}.lower(inputs, result);
}

}  // namespace nncc::op
