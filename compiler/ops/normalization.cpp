#include "compiler/ops/normalization.h"

#include <algorithm>

#include "compiler/ops/checks.h"

namespace nncc::op {
namespace {

/// A tensor as rows along one axis.
struct Rows {
  const TensorType& type;
  int64_t axis;

  /// Of a stage with one value for each row.
  Shape sizes() const {
    Shape each = type.shape;
    each[axis] = 1;
    return each;
  }
  te::Expr at(te::Source source, const te::Expr& position) const {
    te::Exprs coordinates = te::axes(type.rank());
    coordinates[axis] = position;
    return te::load(source, type.dtype, coordinates);
  }
};

}  // namespace

TensorType Softmax::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 1);
  check_float(inputs[0]);
  check_axis(axis, inputs[0]);
  return inputs[0];
}

te::Computation Softmax::lower(TensorTypes, const TensorType& result) const {
  const DType dtype = result.dtype;
  const Shape& sizes = result.shape;
  const Rows rows{result, axis};
  const auto over_row = [&](ScalarOp combine, te::Source source) {
    // A NaN spoils its row through the sum.
    return te::Reduction{
        combine, {sizes[axis]}, rows.at(source, te::axis(result.rank())), combine != ScalarOp::Max};
  };

  te::Computation softmax{.independent_axes = axis};
  const te::Source largest =
      softmax.add({rows.sizes(), te::reduced(dtype), over_row(ScalarOp::Max, te::operand(0))});
  const te::Expr shifted = rows.at(te::operand(0), te::axis(axis)) - rows.at(largest, 0);
  const te::Source powers = softmax.add({sizes, te::apply(ScalarOp::ExpOfNegative, {shifted})});
  const te::Expr sum = te::reduced(dtype);
  const te::Expr of_sum = logarithm ? te::apply(ScalarOp::Log, {sum}) : te::literal(dtype, 1) / sum;
  const te::Expr norm =
      rows.at(softmax.add({rows.sizes(), of_sum, over_row(ScalarOp::Add, powers)}), 0);
  softmax.add({sizes, logarithm ? shifted - norm : rows.at(powers, te::axis(axis)) * norm});
  return softmax;
}

TensorType Normalize::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 1);
  check_float(inputs[0]);
  check_axis(0, inputs[0]);
  return inputs[0];
}

te::Computation Normalize::lower(TensorTypes, const TensorType& result) const {
  const DType dtype = result.dtype;
  const int64_t last = result.rank() - 1;
  const Shape& sizes = result.shape;
  const Rows rows{result, last};
  const te::Expr average =
      te::reduced(dtype) / (sizes[last].is_constant()
                                ? te::literal(dtype, static_cast<double>(sizes[last].value()))
                                : te::cast(dtype, sizes[last]));

  te::Computation normalize{.independent_axes = last};
  te::Expr own = rows.at(te::operand(0), te::axis(last));
  te::Expr each = rows.at(te::operand(0), te::axis(last + 1));
  // The mean is rounded, which matters if it is large beside the deviations. So it is taken twice.
  for (int pass = 0; centres && pass < 2; ++pass) {
    const te::Expr mean = rows.at(
        normalize.add({rows.sizes(), average, te::Reduction{ScalarOp::Add, {sizes[last]}, each}}),
        0);
    own = own - mean;
    each = each - mean;
  }
  const te::Expr root = te::apply(ScalarOp::Sqrt, {average + te::literal(dtype, epsilon)});
  const te::Source factor =
      normalize.add({rows.sizes(), te::literal(dtype, 1) / root,
                     te::Reduction{ScalarOp::Add, {sizes[last]}, each * each}});
  normalize.add({sizes, own * rows.at(factor, 0)});
  return normalize;
}

TensorType Lrn::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 1);
  check_float(inputs[0]);
  check_axis(0, inputs[0]);
  require(before >= 0 && after >= 0, "the window must hold at least one channel");
  return inputs[0];
}

te::Computation Lrn::lower(TensorTypes, const TensorType& result) const {
  const DType dtype = result.dtype;
  const int64_t last = result.rank() - 1;
  const Shape& sizes = result.shape;
  const int64_t below = std::min(before, sizes[last].highest() - 1);
  const int64_t above = std::min(after, sizes[last].highest() - 1);
  const auto shifted_by = [&](const te::Expr& amount) {
    te::Exprs coordinates = te::axes(result.rank());
    coordinates[last] = coordinates[last] + amount;
    return coordinates;
  };

  te::Computation lrn{.independent_axes = last};
  Shape padded = sizes;
  padded[last] = padded[last] + below + above;
  const te::Expr element = te::load_or(te::operand(0), shifted_by(-below), te::literal(dtype, 0));
  const te::Source squares = lrn.add({padded, element * element});
  const te::Reduction sum{
      ScalarOp::Add, {below + 1 + above}, te::load(squares, dtype, shifted_by(te::axis(last + 1)))};
  const te::Expr base = te::literal(dtype, bias) + te::literal(dtype, scale) * te::reduced(dtype);
  const te::Expr divisor = te::apply(ScalarOp::Power, {base, te::literal(dtype, beta)});
  lrn.add({sizes, te::load(te::operand(0), dtype, shifted_by(0)) / divisor, sum});
  return lrn;
}

}  // namespace nncc::op
