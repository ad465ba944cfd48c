#include <climits>
#include <cmath>

#include "frontends/tensorflow/integers/kernel.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

using enum ScalarOp;
using Result = std::optional<Value>;

template <int kLowest, int kHighest>
Result clip(const IntegerNode& node) {
  const Operand x = node.operand(0);
  const bool is_same =
      x.scale == node.scale() && x.zero == node.zero() && x.integers.dtype() == node.dtype();
  return node.bounded(is_same ? x.integers.value
                              : node.finish(rescaled(x.centred(), double{x.scale} / node.scale())),
                      kLowest, kHighest == INT_MAX ? INFINITY : static_cast<float>(kHighest));
}

Result magnitude(const IntegerNode& node) {
  const Operand x = node.operand(0);
  return node.finish(rescaled(x.centred().apply(Abs), double{x.scale} / node.scale()));
}

Result leaky_relu(const IntegerNode& node) {
  const Operand x = node.operand(0);
  const auto slope = static_cast<float>(node.node().real("alpha", 0));
  const Term steps = x.centred();
  return node.finish(steps.below(0).picks(rescaled(steps, double{x.scale} * slope / node.scale()),
                                          rescaled(steps, double{x.scale} / node.scale())));
}

Result parametric_relu(const IntegerNode& node) {
  if (!node.has_operand(1)) return std::nullopt;
  const Operand x = node.operand(0);
  const Operand slope = node.operand(1);
  const Term steps = x.centred();
  return node.finish(steps.below(0).picks(
      rescaled(steps * slope.centred(), double{x.scale} * slope.scale / node.scale()),
      rescaled(steps, double{x.scale} / node.scale())));
}

/// In numbers of 16 bits: x, times a gate that rises from 0 at -3 to 1 at 3.
Result hard_swish(const IntegerNode& node) {
  const Operand x = node.operand(0);
  const float fine_scale = x.scale / 128;
  const FixedPoint to_result = FixedPoint::of(fine_scale / node.scale());
  const FixedPoint to_gate = FixedPoint::of(fine_scale / (3.0F / 32768));
  if (!x.is_byte() || to_result.exponent > 0) return std::nullopt;
  const Term fine = x.centred() * 128;
  const auto times = [&](const Term& a, FixedPoint factor) {
    const int64_t upper_half = std::min<int64_t>((factor.multiplier + 32768) / 65536, INT16_MAX);
    return (a * static_cast<double>(upper_half) + 0x1p14).apply(ShiftRight, a.of(15));
  };
  const auto grown = [&](const Term& a, int bits) {
    return clamped(a * std::ldexp(1, std::min(bits, 15)), INT16_MIN, INT16_MAX);
  };
  const Term ramp = to_gate.exponent > 0
                        ? grown(times(grown(fine, to_gate.exponent - 1), to_gate), 1)
                        : shifted_right(times(fine, to_gate), -to_gate.exponent);
  const Term product = (ramp + 0x1p15).apply(ShiftRight, ramp.of(1)) * times(fine, to_result);
  const Term truncated =
      product.below(0).picks(product + INT16_MAX, product).apply(ShiftRight, ramp.of(15));
  return node.finish(shifted_right(truncated, -to_result.exponent));
}

/// Those of 8 bits are left to `lower_quantization`.
template <ScalarOp kOp>
Result combine_wide(const IntegerNode& node) {
  if (node.operand(0).is_byte() || !node.has_operand(1)) return std::nullopt;
  return node.activated(quantization::kLiteArithmetic.combine(
      node.builder(), kOp, node.operand(0).stored(), node.operand(1).stored(), node.destination()));
}

Result squared_difference(const IntegerNode& node) {
  if (!node.operand(0).is_byte() || !node.has_operand(1)) return std::nullopt;
  const double common = 2 * std::max(node.operand(0).scale, node.operand(1).scale);
  const auto aligned = [&](const Operand& x) {
    return rescaled(x.centred() * 128, x.scale / common);
  };
  const Term difference = aligned(node.operand(0)) - aligned(node.operand(1));
  return node.finish(rescaled(difference * difference, common * common / (0x1p14 * node.scale())));
}

Result divide(const IntegerNode& node) {
  if (!node.has_operand(1) || !node.operand(1).is_byte()) return std::nullopt;
  const Operand a = node.operand(0);
  const Operand b = node.operand(1);
  const Term divisor = b.centred();
  const Term dividend = divisor.below(0).picks(-a.centred(), a.centred());
  const Term inverse = b.tabulated([](const Operand& all) {
    const Term size = all.centred().apply(Abs).cast(DType::Int64);
    return reciprocal(size.apply(Max, size.of(1))).multiplier.cast(DType::Int32);
  });
  const Term bits = dividend.below(0).picks(-dividend - 1, dividend);
  const Term headroom = bits.equals(0).picks(bits.of(31), bits.of(30) - highest_bit(bits, 32));
  const FixedPoint factor = FixedPoint::of(a.scale / (double{b.scale} * node.scale()));
  const Term exponent = bits.of(factor.exponent) - highest_bit(divisor.apply(Abs), 8) - headroom;
  const Term quotient = rescaled(rescaled(dividend, inverse, headroom),
                                 bits.of(static_cast<double>(factor.multiplier)), exponent);
  // As a float would, a quotient by zero saturates.
  return node.finish(divisor.equals(0).picks(clamped(dividend, -1, 1) * 0x1p17, quotient));
}

/// LiteRT compares in 256ths, whatever the scales.
Result compare(const IntegerNode& node) {
  if (!node.has_operand(1)) return std::nullopt;
  std::vector<std::optional<Value>> sides;
  for (const Operand& x : {node.operand(0), node.operand(1)}) {
    if (!x.is_byte() || x.scale >= 1) return std::nullopt;
    sides.emplace_back(rescaled(x.centred() * 256, x.scale).value);
  }
  return node.node().import_with(import_node, sides)[0];
}

/// A part with another scale than the result's is converted in float32.
Result concatenate(const IntegerNode& node) {
  if (node.dtype() != DType::UInt8) return std::nullopt;
  Builder& builder = node.builder();
  const quantization::Encoding whole =
      Operand{node.operand(0).integers, 1, node.zero()}.stored().encoding;
  std::vector<std::optional<Value>> parts;
  for (size_t i = 0; i < node.node().all_inputs().size(); ++i) {
    const Operand x = node.operand(i);
    const float factor = x.scale * (1 / node.scale());
    const Term steps =
        x.integers.cast(DType::Float32) * factor + static_cast<float>(-x.zero) * factor;
    parts.emplace_back(
        x.scale == node.scale() && x.zero == node.zero()
            ? x.integers.value
            : quantization::quantize(builder, steps.value, whole, op::Rounding::Away));
  }
  return node.activated(node.node().import_with(import_unfused, parts)[0]);
}

/// From or to 16 bits.
Result requantize_wide(const IntegerNode& node) {
  const Operand x = node.operand(0);
  if (x.is_byte() && is_byte(node.dtype())) return std::nullopt;
  return node.finish(rescaled(x.centred(), double{x.scale} / node.scale()));
}

constexpr IntegerKernel kPointwiseKernels[] = {
    {"ABS", magnitude},
    {"ADD", combine_wide<Add>},
    {"CONCATENATION", concatenate},
    {"DIV", divide},
    {"EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL", compare, 0, true},
    {"HARD_SWISH", hard_swish},
    {"LEAKY_RELU", leaky_relu},
    {"MUL", combine_wide<Multiply>},
    {"PRELU", parametric_relu},
    {"QUANTIZE", requantize_wide},
    {"RELU", clip<0, INT_MAX>},
    {"RELU6", clip<0, 6>},
    {"RELU_0_TO_1", clip<0, 1>},
    {"RELU_N1_TO_1", clip<-1, 1>},
    {"SQUARED_DIFFERENCE", squared_difference},
    {"SUB", combine_wide<Subtract>},
};

}  // namespace

std::span<const IntegerKernel> pointwise_kernels() { return kPointwiseKernels; }

}  // namespace nncc::tensorflow
