#include "compiler/quantization/stored.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

using enum ScalarOp;

/// The range is moved so that 0 falls on a step. Limits are for the whole tensor or its last axis.
Values fake_quantize(Node& node, Value least, Value most) {
  Builder& builder = node.builder();
  const int64_t bits = node.integer("num_bits", 8);
  require(bits >= 2 && bits <= 16, "num_bits is {}, and must be from 2 to 16", bits);
  const double lowest = node.flag("narrow_range") ? 1 : 0;
  const auto highest = static_cast<double>((int64_t{1} << bits) - 1);
  const Value width = builder.apply(Subtract, {most, least});
  // A range that training has never seen is [0, 0], and gives zeros.
  const Value is_unset =
      builder.apply(And, {builder.apply(Equal, least, 0), builder.apply(Equal, most, 0)});
  const Value scale = builder.apply(
      Select, {is_unset, builder.scalar(width, 1), builder.apply(Divide, width, highest - lowest)});
  const Value exact_zero = builder.apply(
      Subtract, {builder.scalar(scale, lowest), builder.apply(Divide, {least, scale})});
  const Value zero = builder.apply(
      Floor, {builder.apply(
                 Add, builder.apply(Min, builder.apply(Max, exact_zero, lowest), highest), 0.5)});
  const auto limit = [&](double step) {
    const Value real = builder.apply(
        Multiply, {builder.apply(Subtract, {builder.scalar(zero, step), zero}), scale});
    return builder.apply(Select, {is_unset, builder.scalar(real, 0), real});
  };
  const Value clipped =
      builder.apply(Min, {builder.apply(Max, {node.input(0), limit(lowest)}), limit(highest)});
  const auto encoding = quantization::Encoding::of(
      builder, builder.raise_rank(scale, builder.rank(clipped)),
      builder.raise_rank(builder.cast(zero, bits <= 8 ? DType::UInt8 : DType::UInt16),
                         builder.rank(clipped)));
  return {quantization::dequantize(
      builder, {quantization::quantize(builder, clipped, encoding, op::Rounding::Up), encoding})};
}

Values with_attributes(Node& node) {
  const auto limit = [&](const char* name, double absent) {
    return node.builder().scalar(node.input(0), node.real(name, absent));
  };
  return fake_quantize(node, limit("min", -6), limit("max", 6));
}

Values with_inputs(Node& node) { return fake_quantize(node, node.input(1), node.input(2)); }

/// Its tensors say all that it does.
Values quantize(Node& node) { return {node.input(0)}; }

constexpr Operator kQuantizationOperators[] = {
    {"FakeQuantWithMinMaxArgs", "FAKE_QUANT", with_attributes},
    {"FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", "", with_inputs},
    {"", "QUANTIZE", quantize},
};

}  // namespace

std::span<const Operator> quantization_operators() { return kQuantizationOperators; }

}  // namespace nncc::tensorflow
