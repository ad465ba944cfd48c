#include <algorithm>

#include "frontends/tensorflow/encoding.h"
#include "frontends/tensorflow/integers/kernel.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

using enum ScalarOp;
using Result = std::optional<Value>;

/// The weights are the input 1, and the bias follows them and the data.
class Product {
 public:
  Product(const IntegerNode& node, size_t data)
      : node_(node), builder_(node.builder()), data_(data), x_(node.operand(data)) {}

  bool has_byte_weights() const {
    const Value weights = node_.node().input(1);
    const std::optional<Quantization>& stated = node_.quantization_of(1);
    if (!stated || !is_byte(builder_.dtype(weights))) return false;
    const int64_t outputs = node_.node().op() == "DEPTHWISE_CONV_2D" ? 3 : 0;
    return !stated->axis || (stated->axis == outputs && node_.node().op() != "BATCH_MATMUL");
  }

  bool is_wide() const { return !x_.is_byte(); }

  std::optional<Value> bias() const {
    if (node_.node().op() == "BATCH_MATMUL") return std::nullopt;
    const std::optional<Value> given = node_.node().optional_input(std::max<size_t>(data_, 1) + 1);
    require(!given || is_integer(builder_.dtype(*given)), "its bias is not quantized");
    return given;
  }

  /// With the bias: int32, or int64 from data of 16 bits, whose two bytes are multiplied in turn.
  Term sums() const {
    Term sums = x_.integers;
    if (is_wide()) {
      const Term low = x_.integers.apply(And, sums.of(UINT8_MAX)).cast(DType::UInt8);
      const Term high = x_.integers.apply(ShiftRight, sums.of(8)).cast(DType::Int8);
      const int64_t low_zero = static_cast<uint8_t>(x_.zero);
      sums = sums_of({high, 1, (x_.zero - low_zero) / 256}).cast(DType::Int64) * 256 +
             sums_of({low, 1, low_zero}).cast(DType::Int64);
    } else {
      sums = sums_of({x_.integers, 1, x_.zero});
    }
    const std::optional<Value> addend = bias();
    return addend ? sums + Term{&builder_, *addend}.cast(sums.dtype()) : sums;
  }

  /// From the steps of the sums to those of the result.
  std::vector<double> factors() const {
    std::vector<double> factors;
    for (const float scale : node_.quantization_of(1).value().scales)
      factors.push_back(double{x_.scale} * scale / node_.scale());
    return factors;
  }

 private:
  /// With scales of 1, the float operator gives them, and `lower_quantization` keeps them whole.
  Term sums_of(const Operand& x) const {
    Quantization unit = node_.quantization_of(1).value();
    std::ranges::fill(unit.scales, 1);
    std::vector<std::optional<Value>> inputs = {node_.node().input(0),
                                                dequantized(builder_, node_.node().input(1), unit)};
    inputs.resize(std::max(inputs.size(), data_ + 1));
    inputs[data_] = quantization::dequantize(builder_, x.stored());
    return Term{&builder_, node_.node().import_with(import_unfused, inputs)[0]}.cast(DType::Int32);
  }

  const IntegerNode& node_;
  Builder& builder_;
  size_t data_;
  Operand x_;
};

Value finish_narrow_sums(const IntegerNode& node, const Term& sums,
                         const std::vector<double>& factors) {
  std::vector<FixedPoint> fixed;
  for (const double factor : factors) fixed.push_back(FixedPoint::of(factor));
  return node.activated(quantization::finish_in_fixed_point(
      node.builder(), sums.cast(DType::Int32).value, fixed, node.destination()));
}

/// Sums of 64 bits take only the upper half of the multiplier, and are rounded once.
Value finish_wide_sums(const IntegerNode& node, const Term& sums,
                       const std::vector<double>& factors) {
  Ints multipliers;
  Ints shifts;
  for (const double factor : factors) {
    const FixedPoint fixed = FixedPoint::of(factor);
    require(fixed.exponent < 15, "its scales give the factor {}, which is out of range", factor);
    multipliers.push_back(std::min<int64_t>((fixed.multiplier + 32768) / 65536, INT16_MAX));
    shifts.push_back(14 - fixed.exponent);
  }
  const auto list = [&](const Ints& values) {
    return Term{&node.builder(), node.builder().constant(Tensor::list(values))};
  };
  const Term halves = (sums * list(multipliers)).apply(ShiftRight, list(shifts));
  return node.finish((halves + 1).apply(ShiftRight, halves.of(1)));
}

/// Those of 8 bits are left to `lower_quantization`.
template <size_t kData>
Result convolve(const IntegerNode& node) {
  const Product product(node, kData);
  if (!product.has_byte_weights() || !product.is_wide()) return std::nullopt;
  const std::optional<Value> bias = product.bias();
  const bool has_wide_sums = !bias || node.builder().dtype(*bias) == DType::Int64;
  return (has_wide_sums ? finish_wide_sums : finish_narrow_sums)(node, product.sums(),
                                                                 product.factors());
}

Result fully_connected(const IntegerNode& node) {
  const Product product(node, 0);
  if (!product.has_byte_weights() || (!product.is_wide() && is_byte(node.dtype())))
    return std::nullopt;
  Builder& builder = node.builder();
  const std::vector<double> factors = product.factors();
  return node.activated(builder.pointwise(
      op::Quantize{op::Rounding::Away, true},
      {product.sums().cast(DType::Float64).value,
       builder.constant(Tensor::of_reals(DType::Float64, {std::ssize(factors)}, factors)),
       node.destination().encoding.zero}));
}

Result batch_matmul(const IntegerNode& node) {
  const Product product(node, 0);
  if (product.has_byte_weights()) {
    return (product.is_wide() ? finish_wide_sums : finish_narrow_sums)(node, product.sums(),
                                                                       product.factors());
  }
  if (!node.has_operand(1)) return std::nullopt;
  // float64 holds the sums of two operands of 16 bits exactly.
  const Values sums = node.node().import_with(
      import_unfused, {node.operand(0).centred().cast(DType::Float64).value,
                       node.operand(1).centred().cast(DType::Float64).value});
  return finish_wide_sums(node, Term{&node.builder(), sums[0]}.cast(DType::Int64),
                          product.factors());
}

constexpr IntegerKernel kProductKernels[] = {
    {"BATCH_MATMUL", batch_matmul},     {"CONV_2D", convolve<0>},
    {"DEPTHWISE_CONV_2D", convolve<0>}, {"FULLY_CONNECTED", fully_connected},
    {"TRANSPOSE_CONV", convolve<2>, 2},
};

}  // namespace

std::span<const IntegerKernel> product_kernels() { return kProductKernels; }

}  // namespace nncc::tensorflow
