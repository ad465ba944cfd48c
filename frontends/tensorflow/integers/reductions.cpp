#include <cmath>

#include "frontends/compose/shapes.h"
#include "frontends/tensorflow/integers/kernel.h"
#include "frontends/tensorflow/operators.h"

namespace nncc::tensorflow {
namespace {

using enum ScalarOp;
using Result = std::optional<Value>;

Term over_rows(const Term& x, ScalarOp combine) {
  return {x.builder,
          x.builder->reduce(combine, x.value, {normalize_axis(-1, x.builder->rank(x.value))})};
}

/// x / 2^bits with ties rounded up, where adding a half first could overflow.
Term divided_by_power(const Term& x, const Term& bits) {
  return (x.apply(ShiftRight, bits - 1) + 1).apply(ShiftRight, x.of(1));
}

template <bool kIsMean>
Result add_up(const IntegerNode& node) {
  Builder& builder = node.builder();
  const Operand x = node.operand(0);
  const Ints axes = reduced_axes(node.node());
  const Dim count = element_count(permuted(builder.shape(x.integers.value), axes));
  const int64_t span = highest_integer(x.integers.dtype()) - lowest_integer(x.integers.dtype());
  if (count.highest() > INT32_MAX / span || count.highest() == 0) return std::nullopt;
  const FixedPoint factor = FixedPoint::of(double{x.scale} / node.scale());
  const Term sums{&builder, quantization::sum_centred(builder, x.stored(), axes)};
  const Term terms = sums.cast(DType::Int64).of(kIsMean ? Formula(max(count, 1)) : Formula(1));
  const Term shift = highest_bit(terms, 32).apply(Min, terms.of(31 + factor.exponent));
  const Term multiplier =
      terms.of(static_cast<double>(factor.multiplier)).apply(ShiftLeft, shift) / terms;
  const Value result = node.finish(rescaled(sums, multiplier, terms.of(factor.exponent) - shift));
  return node.node().flag("keep_dims") ? result : compose::drop_axes(builder, result, axes);
}

/// `lower_quantization` takes bytes whose padding is known.
Result average_pool(const IntegerNode& node) {
  Builder& builder = node.builder();
  const Operand x = node.operand(0);
  const Shape shape = builder.shape(x.integers.value);
  const bool is_padding_known = shape.empty() || is_fixed({shape.begin() + 1, shape.end()}) ||
                                node.node().attribute<std::string>("padding") == "VALID";
  if (x.is_byte() && is_padding_known) return std::nullopt;
  const Values means =
      node.node().import_with(import_unfused, {x.integers.cast(DType::Float64).value});
  // This much too large a factor moves ties away from zero, and no other mean across a tie.
  const Value nudge = builder.scalar(means[0], 1 + 0x1p-44);
  return node.activated(builder.pointwise(op::Quantize{op::Rounding::Even, true},
                                          {means[0], nudge, builder.scalar(x.integers.value, 0)}));
}

/// What both kinds of softmax start with.
struct Powers {
  /// From steps to Q5.26.
  FixedPoint factor;
  /// What lies further below the largest of its row counts as zero.
  double reach = 0;
  /// How far each element does, as uint8.
  Term distances;
  /// Q0.31, as int32.
  Term powers;
  /// Of each row, in Q12.19.
  Term sums;

  Powers(const Operand& x, double beta)
      : factor(FixedPoint::of(beta * x.scale * 0x1p26)),
        reach(std::floor(std::ldexp(31, 26 - factor.exponent))),
        distances((over_rows(x.integers, Max) - x.integers).cast(DType::UInt8)),
        powers(Operand{distances}.tabulated([&](const Operand& all) {
          const Term power = exponential(exponents(all.integers).cast(DType::Int64));
          return is_beyond(all.integers).picks(power.of(0), power).cast(DType::Int32);
        })),
        sums(over_rows(shifted_right(powers.cast(DType::Int64), 12), Add)) {}

  static bool can_hold(const Operand& x, double beta) {
    return x.is_byte() && beta * x.scale > 0x1p-26 && beta * x.scale < 16;
  }

  Term is_beyond(const Term& distance) const {
    const Term wide = distance.cast(DType::Int32);
    return wide.of(reach).below(wide);
  }

  Term exponents(const Term& distance) const {
    const Term wide = distance.cast(DType::Int32);
    return {wide.builder, quantization::rescale(
                              *wide.builder, (-wide.apply(Min, wide.of(reach))).value, {factor})};
  }
};

/// Powers and the reciprocal of their sum come from tables, in Q0.15.
Result wide_softmax(const IntegerNode& node, const Operand& x, float beta) {
  constexpr double kRange = UINT16_MAX;
  const double factor = double{x.scale} * beta / (10 / kRange);
  const bool is_in_range = factor > 0 && factor < 0x1p20;
  if (node.dtype() != DType::Int16 || node.zero() != 0 || !is_in_range ||
      std::abs(node.scale() * 0x1p15 - 1) > 0.001)
    return std::nullopt;
  const Ints exponentials = sample_curve<double>([](double real) { return std::exp(real); },
                                                 {10 / kRange, INT16_MAX}, 2 / kRange);
  const Ints reciprocals = sample_curve<double>([](double real) { return 1 / (1 + real); },
                                                {1 / kRange, INT16_MIN}, 2 / kRange);
  const auto look_up = [](const Term& place, const Ints& table) {
    return interpolated(clamped(place, INT16_MIN, INT16_MAX).cast(DType::Int32), table);
  };
  const Term steps = x.integers.cast(DType::Int32);
  const Term below =
      clamped(steps - over_rows(steps, Max), -std::ceil(std::min(0x1p17 / factor, kRange)), 0);
  const Term powers = look_up(rescaled(below, factor) + INT16_MAX, exponentials);
  const Term sums = over_rows(powers.cast(DType::Int64), Add);
  const Term top = highest_bit(sums, 64);
  const Term halves = (sums * 0x1p17).apply(ShiftRight, top);
  const Term inverse = look_up(shifted_right(halves, 1) - 0x1.8p16, reciprocals);
  return node.finish(divided_by_power(powers * inverse, top.cast(DType::Int32)));
}

/// The result counts from its lowest value, in steps that its type decides.
Result softmax(const IntegerNode& node) {
  const Operand x = node.operand(0);
  const double beta = node.node().real("beta", 1);
  if (!x.is_byte()) return wide_softmax(node, x, static_cast<float>(beta));
  const int bits = 8 * static_cast<int>(byte_size(node.dtype()));
  if (!Powers::can_hold(x, beta) || node.zero() != lowest_integer(node.dtype()) ||
      std::abs(std::ldexp(node.scale(), bits) - 1) > 0.001)
    return std::nullopt;
  const Powers row(x, beta);
  const auto [multiplier, exponent] = reciprocal(row.sums);
  const Term shares = row.powers.apply(MultiplyHigh, multiplier.cast(DType::Int32));
  return node.finish(
      divided_by_power(shares, (exponent.of(31 - 19 - bits) - exponent).cast(DType::Int32)));
}

Result log_softmax(const IntegerNode& node) {
  const Operand x = node.operand(0);
  if (!Powers::can_hold(x, 1) || node.scale() != 1.0F / 16 || !is_byte(node.dtype()))
    return std::nullopt;
  const Powers row(x, 1);
  const Term differences = row.exponents(row.distances).cast(DType::Int64) - logarithm(row.sums);
  const Term steps = shifted_right(differences, 26 - 4);
  return node.finish(row.is_beyond(row.distances).picks(steps.of(INT16_MIN), steps));
}

Result unit_length(const IntegerNode& node) {
  const Operand x = node.operand(0);
  if (!x.is_byte() || node.scale() != 1.0F / 128) return std::nullopt;
  const Term steps = x.centred();
  const auto [multiplier, exponent] =
      inverse_square_root(over_rows((steps * steps).cast(DType::Int64), Add));
  return node.finish(node.dtype() == DType::UInt8 ? rescaled(steps * 128, multiplier, exponent)
                                                  : rescaled(steps, multiplier, exponent + 7));
}

constexpr IntegerKernel kReductionKernels[] = {
    {"AVERAGE_POOL_2D", average_pool},
    {"L2_NORMALIZATION", unit_length},
    {"LOG_SOFTMAX", log_softmax},
    {"MEAN", add_up<true>},
    {"SOFTMAX", softmax},
    {"SUM", add_up<false>},
};

}  // namespace

std::span<const IntegerKernel> reduction_kernels() { return kReductionKernels; }

}  // namespace nncc::tensorflow
