// Functions that LiteRT looks up in a table. The tables are computed as the model is compiled.
#include <cmath>
#include <numbers>

#include "frontends/tensorflow/integers/kernel.h"

namespace nncc::tensorflow {
namespace {

using Result = std::optional<Value>;

Result curve(const IntegerNode& node, const std::function<float(float)>& function) {
  const Operand x = node.operand(0);
  if (x.integers.dtype() != node.dtype()) return std::nullopt;
  if (node.dtype() == DType::Int16) {
    const Ints table = sample_curve<float>(function, {x.scale, x.zero}, node.scale());
    return interpolated(x.integers.cast(DType::Int32), table).cast(DType::Int16).value;
  }
  if (!x.is_byte()) return std::nullopt;
  const auto lowest = static_cast<float>(lowest_integer(node.dtype()));
  const auto highest = static_cast<float>(highest_integer(node.dtype()));
  const auto table = [&](const Operand& all) {
    Ints codes = node.builder().constant_value(all.integers.value).value().integers();
    for (int64_t& code : codes) {
      const float real = function(x.scale * static_cast<float>(code - x.zero));
      const float steps = std::round(real * (1 / node.scale())) + static_cast<float>(node.zero());
      code = static_cast<int64_t>(steps > lowest ? std::min(steps, highest) : lowest);
    }
    return Term{&node.builder(), node.builder().constant(Tensor::of_integers(
                                     node.dtype(), {std::ssize(codes)}, codes))};
  };
  return x.tabulated(table).value;
}

template <auto kFunction>
Result curve_of(const IntegerNode& node) {
  return curve(node, kFunction);
}

/// With 16 bits these are computed in floats.
template <auto kFunction>
Result curve_of_bytes(const IntegerNode& node) {
  return node.operand(0).is_byte() ? curve(node, kFunction) : std::nullopt;
}

Result logarithm_of(const IntegerNode& node) {
  const float lowest =
      static_cast<float>(lowest_integer(node.dtype()) - node.zero()) * node.scale();
  return curve(node, [=](float x) { return x > 0 ? std::log(x) : lowest; });
}

Result gelu(const IntegerNode& node) {
  constexpr auto kRootOfHalf = static_cast<float>(1 / std::numbers::sqrt2);
  constexpr auto kSlope = static_cast<float>(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  if (!node.node().flag("approximate"))
    return curve(node, [](float x) { return 0.5F * x * std::erfc(x * -kRootOfHalf); });
  return curve(node, [](float x) {
    return 0.5F * x * (1 + std::tanh(kSlope * (x + 0.044715F * x * x * x)));
  });
}

Result inverse_root(const IntegerNode& node) {
  const Operand x = node.operand(0);
  if (!x.is_byte()) {
    const float highest = INT16_MAX * node.scale();
    return curve(node, [=](float real) { return real > 0 ? 1 / std::sqrt(real) : highest; });
  }
  const FixedPoint factor = FixedPoint::of(1.0 / (std::sqrt(double{x.scale}) * node.scale()));
  const auto table = [&](const Operand& all) {
    constexpr int kFraction = 20;
    const Term steps = all.centred();
    const auto [multiplier, exponent] = inverse_square_root(steps.cast(DType::Int64));
    const Term root = rescaled(steps.of(1), multiplier, exponent + kFraction);
    const Term result = rescaled(root, steps.of(static_cast<double>(factor.multiplier)),
                                 steps.of(factor.exponent - kFraction));
    // LiteRT refuses what is negative. As elsewhere, no number gives the lowest value.
    const Term limit = steps.equals(0).picks(steps.of(INT16_MAX), steps.of(INT16_MIN));
    return Term{&node.builder(), node.finish(steps.below(1).picks(limit, result))};
  };
  return x.tabulated(table).value;
}

constexpr IntegerKernel kCurveKernels[] = {
    {"ELU", curve_of_bytes<[](float x) { return x < 0 ? std::expm1(x) : x; }>},
    {"EXP", curve_of<[](float x) { return std::exp(x); }>},
    {"GELU", gelu},
    {"LOG", logarithm_of},
    {"LOGISTIC", curve_of_bytes<[](float x) { return 1 / (1 + std::exp(-x)); }>},
    {"RSQRT", inverse_root},
    {"TANH", curve_of_bytes<[](float x) { return std::tanh(x); }>},
};

}  // namespace

std::span<const IntegerKernel> curve_kernels() { return kCurveKernels; }

}  // namespace nncc::tensorflow
