#include "compiler/ops/irregular.h"

#include <cmath>

#include "compiler/ops/checks.h"

namespace nncc::op {
namespace {

irregular::Element element_of(const TensorType& matrix) {
  using irregular::Element;
  require(matrix.rank() == 2, "expected a matrix, and got {}", to_string(matrix));
  if (matrix.dtype == DType::Int32) return Element::Int32;
  if (matrix.dtype == DType::Int64) return Element::Int64;
  if (matrix.dtype == DType::Float32) return Element::Float32;
  require(matrix.dtype == DType::Float64, "the type {} is not supported", name_of(matrix.dtype));
  return Element::Float64;
}

irregular::Call call_on(irregular::Algorithm algorithm, const TensorType& matrix, int64_t count) {
  const Ints sizes = matrix.sizes();
  return {.algorithm = algorithm,
          .element = element_of(matrix),
          .rows = static_cast<int32_t>(sizes[0]),
          .columns = static_cast<int32_t>(sizes[1]),
          .count = static_cast<int32_t>(count)};
}

}  // namespace

TensorType TopK::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 1);
  element_of(inputs[0]);
  const Shape& shape = inputs[0].shape;
  require(count >= 0 && count <= shape[1].lowest(), "cannot take the {} largest of {}", count,
          shape[1].to_string());
  return {DType::Int32, {shape[0], count}};
}

irregular::Job TopK::job(TensorTypes inputs) const {
  irregular::Call call = call_on(irregular::Algorithm::TopK, inputs[0], count);
  call.is_sorted = is_sorted;
  const double cycles_per_row = 2.0 * call.columns + 30.0 * call.count * std::log2(count + 1);
  return {call, call.rows, (count + 1) * byte_size(DType::Int32), call.rows * cycles_per_row};
}

TensorType Scatter::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 3);
  element_of(inputs[0]);
  check_same_dtype(inputs[0], inputs[2]);
  require(inputs[1].dtype == DType::Int32 && inputs[1].rank() == 1 &&
              inputs[2].shape == Shape{inputs[1].shape[0], inputs[0].shape[1]},
          "cannot scatter {} into {} at {}", to_string(inputs[2]), to_string(inputs[0]),
          to_string(inputs[1]));
  return inputs[0];
}

irregular::Job Scatter::job(TensorTypes inputs) const {
  irregular::Call call = call_on(irregular::Algorithm::Scatter, inputs[0], inputs[1].sizes()[0]);
  call.update = update;
  return {.call = call,
          .estimated_cycles = static_cast<double>(inputs[0].bytes() + inputs[2].bytes()) / 8};
}

}  // namespace nncc::op
