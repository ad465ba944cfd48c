#pragma once

#include <variant>

#include "compiler/ops/conv.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/irregular.h"
#include "compiler/ops/leaves.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/pixels.h"
#include "compiler/ops/pool.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/reduce.h"
#include "compiler/ops/resize.h"

namespace nncc {

/// Every operator of the graph IR. Each has its name in the text form (`kName`), its attributes
/// (`fields`), its type rule (`infer`) and, but for the leaves, its definition (`lower`, or
/// `job` if it is irregular).
using Op = std::variant<op::Input, op::Constant, op::Elementwise, op::Cast, op::Reshape,
                        op::Transpose, op::Slice, op::Broadcast, op::Concat, op::Pad, op::Gather,
                        op::Reduce, op::Conv, op::TransposedConv, op::MatMul, op::Pool, op::Softmax,
                        op::Lrn, op::Resize, op::TopK, op::Scatter, op::FromPixels, op::Normalize,
                        op::BitCast, op::Quantize, op::Dequantize, op::Rescale, op::BlockMatMul>;

/// For an elementwise operator, the name of its scalar operation.
std::string_view name_of(const Op& op);

/// Throws a UserError if the operands or attributes are not valid.
TensorType infer_type(const Op& op, TensorTypes inputs);

te::Computation lower(const Op& op, TensorTypes inputs);
bool is_irregular(const Op& op);
irregular::Job job_of(const Op& op, TensorTypes inputs);
Tensor evaluate(const Op& op, std::span<const Tensor> inputs);

/// Whether each element of the result depends on the operands' elements at its coordinates alone.
inline bool is_pointwise(const Op& op) {
  return std::holds_alternative<op::Elementwise>(op) || std::holds_alternative<op::Cast>(op) ||
         std::holds_alternative<op::Quantize>(op) || std::holds_alternative<op::Dequantize>(op) ||
         std::holds_alternative<op::Rescale>(op);
}

}  // namespace nncc
