#include "compiler/quantization/fixed_point.h"

#include <cmath>

namespace nncc::quantization {

FixedPoint FixedPoint::of(double real) {
  require(real >= 0 && real < 0x1p30, "its scales give the factor {}, which is out of range", real);
  FixedPoint fixed;
  fixed.multiplier = std::llround(std::frexp(real, &fixed.exponent) * 0x1p31);
  if (fixed.multiplier > INT32_MAX) fixed = {fixed.multiplier / 2, fixed.exponent + 1};
  return fixed.exponent < -31 ? FixedPoint() : fixed;
}

Value rescale(Builder& builder, Value x, const std::vector<FixedPoint>& factors,
              op::Rounding rounding) {
  const auto each = [&](const auto& part) {
    Ints values;
    for (const FixedPoint& factor : factors) values.push_back(part(factor));
    return builder.constant(Tensor::of_integers(
        DType::Int32, values.size() > 1 ? Ints{std::ssize(values)} : Ints(), values));
  };
  const Value growth = each([](FixedPoint f) { return int64_t{1} << std::max(f.exponent, 0); });
  return builder.pointwise(op::Rescale{rounding},
                           {builder.apply(ScalarOp::Multiply, {x, growth}),
                            each([](FixedPoint f) { return f.multiplier; }),
                            each([](FixedPoint f) { return std::max(-f.exponent, 0); })});
}

}  // namespace nncc::quantization
