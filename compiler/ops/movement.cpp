#include "compiler/ops/movement.h"

#include "compiler/ops/checks.h"

namespace nncc::op {
namespace {

te::Computation read_at(const TensorType& result, te::Exprs coordinates) {
  return te::single_stage(
      {result.shape, te::load(te::operand(0), result.dtype, std::move(coordinates))});
}

/// Brings `position`, which is at least -`before`, into [0, size).
te::Expr fold_into_range(PadMode mode, const te::Expr& position, int64_t before, const Dim& size) {
  if (mode == PadMode::Edge || size == 1) return te::clamp(position, 0, size - 1);
  const Dim period = mode == PadMode::Wrap ? Formula(size) : max(2 * (size - 1), 1);
  const te::Expr phase = (position + ceil_div(before, period.lowest()) * period) % period;
  return mode == PadMode::Wrap ? phase : te::min(phase, period - phase);
}

/// 1 if a slice stays within one axis of its operand, and else 0.
Formula stays_within(const Slice& slice, int64_t axis, const Dim& size) {
  const Formula& first = slice.starts[axis];
  const Formula last = first + (slice.shape[axis] - 1) * slice.steps[axis];
  const bool is_forward = slice.steps[axis] > 0;
  return max(less(slice.shape[axis], 1),
             min(less(-1, is_forward ? first : last), less(is_forward ? last : first, size)));
}

}  // namespace

TensorType Reshape::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 1);
  if (element_count(shape) != element_count(inputs[0].shape)) {
    fail("cannot reshape {} to {}", to_string(inputs[0].shape), to_string(shape));
  }
  return {inputs[0].dtype, shape};
}

TensorType Expect::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 1);
  require(std::ranges::equal(inputs[0].shape, shape, may_equal), "expected shape {}, and got {}",
          shape, inputs[0].shape);
  return {inputs[0].dtype, shape};
}

std::vector<Requirement> Expect::requirements(TensorTypes inputs) const {
  std::vector<Requirement> all;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim& own = inputs[0].shape[axis];
    const auto describe = [&](char got, char wanted) {
      const auto text = [](const Dim& size, char value) {
        const bool has_names = !size.is_constant() && !size.depends_on_data();
        return has_names ? fmt::format("{} ({})", value, size.without_ranges())
                         : std::string(1, value);
      };
      return fmt::format("a size is {}, and must be {}", text(own, got), text(shape[axis], wanted));
    };
    std::ranges::move(Requirement::equality(own, shape[axis], describe), std::back_inserter(all));
  }
  return all;
}

TensorType BitCast::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 1);
  require(byte_size(to) == byte_size(inputs[0].dtype) && to != DType::Bool,
          "cannot take the bits of {} as {}", name_of(inputs[0].dtype), name_of(to));
  return {to, inputs[0].shape};
}

TensorType Transpose::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 1);
  check_length("axes", order, inputs[0].rank());
  check_distinct_axes(order, inputs[0]);
  return {inputs[0].dtype, permuted(inputs[0].shape, order)};
}

te::Computation Transpose::lower(TensorTypes, const TensorType& result) const {
  return read_at(result, permuted(te::axes(result.rank()), inverse_permutation(order)));
}

TensorType Slice::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 1);
  const TensorType& input = inputs[0];
  check_length("steps", steps, input.rank());
  require(shape.size() == input.shape.size() && starts.size() == shape.size(),
          "a slice needs a start and a size for each axis");
  for (int64_t axis = 0; axis < input.rank(); ++axis) {
    require(steps[axis] != 0, "a step is 0");
    require(stays_within(*this, axis, input.shape[axis]) != 0,
            "a slice leaves axis {} of its operand", axis);
  }
  return {input.dtype, shape};
}

std::vector<Requirement> Slice::requirements(TensorTypes inputs) const {
  std::vector<Requirement> all;
  for (int64_t axis = 0; axis < inputs[0].rank(); ++axis) {
    all.push_back({1, stays_within(*this, axis, inputs[0].shape[axis]),
                   fmt::format("a slice leaves axis {} of its operand", axis)});
  }
  return all;
}

te::Computation Slice::lower(TensorTypes, const TensorType& result) const {
  te::Exprs coordinates;
  for (int64_t axis = 0; axis < result.rank(); ++axis) {
    coordinates.push_back(te::axis(axis) * steps[axis] + starts[axis]);
  }
  return read_at(result, coordinates);
}

TensorType Broadcast::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 1);
  if (shape.size() != inputs[0].shape.size() || broadcast_shapes(inputs[0].shape, shape) != shape) {
    fail("cannot broadcast {} to {}", to_string(inputs[0].shape), to_string(shape));
  }
  return {inputs[0].dtype, shape};
}

te::Computation Broadcast::lower(TensorTypes inputs, const TensorType& result) const {
  return te::single_stage(
      {result.shape,
       te::load_broadcast(te::operand(0), result.dtype, inputs[0].shape, te::axes(result.rank()))});
}

TensorType Concat::infer(TensorTypes inputs) const {
  require(!inputs.empty(), "there is nothing to concatenate");
  check_axis(axis, inputs[0]);
  Shape shape = inputs[0].shape;
  for (const TensorType& input : inputs.subspan(1)) {
    check_same_dtype(inputs[0], input);
    Shape others = input.shape;
    if (others.size() == shape.size()) others[axis] = shape[axis];
    if (others != shape) {
      fail("cannot concatenate {} and {} along axis {}", to_string(inputs[0].shape),
           to_string(input.shape), axis);
    }
    shape[axis] = shape[axis] + input.shape[axis];
  }
  return {inputs[0].dtype, shape};
}

TensorType Pad::infer(TensorTypes inputs) const {
  check_operand_count(inputs, mode == PadMode::Constant ? 2 : 1);
  require(before.size() == inputs[0].shape.size() && after.size() == before.size(),
          "expected two pads per axis");
  if (mode == PadMode::Constant) {
    check_same_dtype(inputs[0], inputs[1]);
    require(inputs[1].rank() == 0, "the padding value must be a scalar");
  }
  Shape shape = inputs[0].shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim added = before[axis] + after[axis];
    require(mode == PadMode::Constant || added == 0 || shape[axis].lowest() > 0,
            "an empty axis has no elements to repeat");
    shape[axis] = shape[axis] + added;
  }
  return {inputs[0].dtype, shape};
}

te::Computation Pad::lower(TensorTypes inputs, const TensorType& result) const {
  te::Exprs coordinates;
  for (int64_t axis = 0; axis < result.rank(); ++axis) {
    const te::Expr position = te::axis(axis) - before[axis];
    const bool folds = mode != PadMode::Constant && before[axis] + after[axis] != 0;
    coordinates.push_back(
        folds ? fold_into_range(mode, position, before[axis].highest(), inputs[0].shape[axis])
              : position);
  }
  if (mode != PadMode::Constant) return read_at(result, coordinates);
  const te::Expr outside = te::load(te::operand(1), result.dtype, {});
  return te::single_stage({result.shape, te::load_or(te::operand(0), coordinates, outside)});
}

TensorType Gather::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 2);
  check_axis(axis, inputs[0]);
  const TensorType& indices = inputs[1];
  require(indices.dtype == DType::Int32 || indices.dtype == DType::Int64,
          "indices must be int32 or int64, and are {}", name_of(indices.dtype));
  require(inputs[0].shape[axis] != 0 || element_count(indices.shape).lowest() == 0,
          "cannot index an empty axis");
  Shape shape = inputs[0].shape;
  shape.insert(shape.erase(shape.begin() + axis), indices.shape.begin(), indices.shape.end());
  return {inputs[0].dtype, shape};
}

te::Computation Gather::lower(TensorTypes inputs, const TensorType& result) const {
  const TensorType& indices = inputs[1];
  const Dim last = max(inputs[0].shape[axis] - 1, 0);
  te::Expr index =
      te::cast(DType::Index,
               te::clamp(te::load(te::operand(1), indices.dtype, te::axes(indices.rank(), axis)),
                         te::integer_literal(indices.dtype, 0),
                         te::integer_literal(indices.dtype, last.highest())));
  if (!last.is_constant()) index = te::min(index, last);
  te::Exprs coordinates = te::axes(result.rank());
  const auto first = coordinates.begin() + axis;
  coordinates.insert(coordinates.erase(first, first + indices.rank()), index);
  return read_at(result, coordinates);
}

}  // namespace nncc::op
