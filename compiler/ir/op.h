#pragma once

#include <variant>

#include "compiler/ops/blocks.h"
#include "compiler/ops/control.h"
#include "compiler/ops/conv.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/halves.h"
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
/// (`fields`), its type rule (`infer`) and, if it ever needs a kernel, its definition
/// (`lower`, or `job` if it is irregular).
using Op = std::variant<op::Input, op::Constant, op::Elementwise, op::Cast, op::Reshape,
                        op::Transpose, op::Slice, op::Broadcast, op::Concat, op::Pad, op::Gather,
                        op::Reduce, op::Conv, op::TransposedConv, op::MatMul, op::Pool, op::Softmax,
                        op::Lrn, op::Resize, op::TopK, op::Scatter, op::FromPixels, op::Normalize,
                        op::BitCast, op::Quantize, op::Dequantize, op::Rescale, op::BlockMatMul,
                        op::Expect, op::Sizes, op::Measure, op::Choose, op::Loop, op::Carried,
                        op::EndLoop, op::LoopResult, op::NonZero, op::Sort, op::Suppress,
                        op::Narrow, op::Widen, op::Random, op::Fourier, op::Forest>;

/// For an elementwise operator, the name of its scalar operation.
std::string_view name_of(const Op& op);

/// Throws a UserError if the operands or attributes are not valid.
TensorType infer_type(const Op& op, TensorTypes inputs);

te::Computation lower(const Op& op, TensorTypes inputs);
bool is_irregular(const Op& op);
irregular::Job job_of(const Op& op, TensorTypes inputs);
/// What must hold at run time, as far as the type rule could not prove it.
std::vector<Requirement> requirements_of(const Op& op, TensorTypes inputs);

/// The symbols that its attributes read.
Symbols symbols_of(const Op& op);
/// Null unless it is a Measure or a Loop.
const Symbol* defined_symbol(const Op& op);
bool is_control(const Op& op);
/// With numbers in place of its formulas.
Op with_values(Op op, const SymbolValues& values);

/// For any operator but inputs and control flow. `values` are those of its symbols.
Tensor evaluate(const Op& op, std::span<const Tensor> inputs, const SymbolValues& values = {});
/// The same as a Tensor::computed, for a model's constants.
Tensor fold(const Op& op, std::vector<Tensor> inputs);

/// Whether each element of the result depends on the operands' elements at its coordinates alone.
inline bool is_pointwise(const Op& op) {
  return std::holds_alternative<op::Elementwise>(op) || std::holds_alternative<op::Cast>(op) ||
         std::holds_alternative<op::Quantize>(op) || std::holds_alternative<op::Dequantize>(op) ||
         std::holds_alternative<op::Rescale>(op) || std::holds_alternative<op::Narrow>(op) ||
         std::holds_alternative<op::Widen>(op);
}

}  // namespace nncc
