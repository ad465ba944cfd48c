#include "compiler/ops/blocks.h"

#include "compiler/ops/checks.h"

namespace nncc::op {

TensorType BlockMatMul::infer(TensorTypes inputs) const {
  check_operand_count(inputs, 4);
  for (const TensorType& input : inputs) require(input.rank() == 2, "expected matrices");
  require(bits == 2 || bits == 4 || bits == 7 || bits == 8, "codes of {} bits are not supported",
          bits);
  check_same_dtype(inputs[0], {DType::Float32});
  check_same_dtype(inputs[1], {DType::UInt8});
  if (!is_short_float(inputs[2].dtype)) check_same_dtype(inputs[2], {DType::Float32});
  if (inputs[3].dtype != DType::UInt8) check_same_dtype(inputs[3], {DType::Float32});
  const Ints bytes = inputs[1].sizes();
  const Ints scales = inputs[2].sizes();
  const Ints zeros = inputs[3].sizes();
  const int64_t depth = bytes[0] * codes_per_byte();
  require(inputs[0].shape[1] == depth && (zeros == scales || zeros == Ints{1, 1}) &&
              scales[1] == bytes[1] && depth > 0 && scales[0] > 0 &&
              depth % (kBlockUnit * scales[0]) == 0,
          "cannot multiply {} by {} bytes of {}-bit codes with scales {} and zero points {}",
          to_string(inputs[0]), bytes, bits, scales, zeros);
  return {DType::Float32, {inputs[0].shape[0], bytes[1]}};
}

te::Computation BlockMatMul::lower(TensorTypes inputs, const TensorType& result) const {
  using enum ScalarOp;
  const auto real = [](double value) { return te::literal(DType::Float32, value); };
  const int64_t depth = inputs[0].shape[1].value();
  const int64_t block = depth / inputs[2].sizes()[0];
  const int64_t group = group_in(block);
  const auto input_at = [](const te::Expr& k) {
    return te::load(te::operand(0), DType::Float32, {te::axis(0), k});
  };

  te::Computation computation;
  const te::Expr k = te::axis(2) * group + te::axis(3);
  te::Expr x = input_at(k);
  if (rounds_input) {
    const te::Reduction of_group{
        Max, {group}, te::apply(Abs, {input_at(te::axis(1) * group + te::axis(2))})};
    const te::Source magnitudes =
        computation.add({{result.shape[0], depth / group},
                         te::max(te::reduced(DType::Float32), real(kLeastMagnitude)),
                         of_group});
    const te::Expr largest = te::load(magnitudes, DType::Float32, {te::axis(0), te::axis(2)});
    x = te::apply(Round, {x * (real(INT8_MAX) / largest)}) * (largest / real(INT8_MAX));
    computation.independent_axes = 1;
  }

  const auto of_block = [&](int64_t operand) {
    return te::cast(
        DType::Float32,
        te::load_broadcast(te::operand(operand), inputs[operand].dtype, inputs[operand].shape,
                           {te::axis(2) / (block / group), te::axis(1)}));
  };
  const te::Expr byte = te::load(te::operand(1), DType::UInt8, {k / codes_per_byte(), te::axis(1)});
  const te::Expr shift = te::cast(DType::UInt8, te::axis(3) % codes_per_byte() * bits);
  const te::Expr code =
      te::apply(And, {te::apply(ShiftRight, {byte, shift}),
                      te::integer_literal(DType::UInt8, (int64_t{1} << bits) - 1)});
  const te::Expr weight = (te::cast(DType::Float32, code) - of_block(3)) * of_block(2);
  computation.add({result.shape,
                   te::reduced(result.dtype),
                   {{Add, to_shape({depth / group, group}), x * weight}}});
  return computation;
}

}  // namespace nncc::op
