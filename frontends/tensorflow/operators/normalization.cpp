#include <algorithm>

#include "frontends/compose/math.h"
#include "frontends/compose/shapes.h"
#include "frontends/tensorflow/operators.h"
#include "support/log.h"
#include "support/text.h"

namespace nncc::tensorflow {
namespace {

using enum ScalarOp;

template <bool kLogarithm>
Values softmax(Node& node) {
  Builder& builder = node.builder();
  const Value x = builder.apply(Multiply, node.input(0), node.real("beta", 1));
  return {builder.add(op::Softmax{normalize_axis(-1, builder.rank(x)), kLogarithm}, {x})};
}

Values local_response(Node& node) {
  const int64_t radius = node.integer("depth_radius", 5);
  const op::Lrn lrn{radius, radius, node.real("bias", 1), node.real("alpha", 1),
                    node.real("beta", 0.5)};
  return {node.builder().add(lrn, {node.input(0)})};
}

Values unit_length(Node& node) {
  constexpr double kLeastLength = 1e-6;
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const Value sum =
      builder.reduce(Add, compose::square(builder, x), {normalize_axis(-1, builder.rank(x))});
  return {builder.apply(Divide, {x, builder.apply(Max, builder.apply(Sqrt, {sum}), kLeastLength)})};
}

Value factor_of(Builder& builder, Value scale, Value variance, double epsilon) {
  return builder.apply(Divide,
                       {scale, builder.apply(Sqrt, {builder.apply(Add, variance, epsilon)})});
}

/// As one scale and one shift, which fold into the convolution before it.
Value normalize(Builder& builder, Value x, Value factor, Value mean, Value offset) {
  return builder.apply(
      Add, {builder.apply(Multiply, {x, factor}),
            builder.apply(Subtract, {offset, builder.apply(Multiply, {mean, factor})})});
}

bool is_all(Builder& builder, Value x, double wanted) {
  const std::optional<Tensor> known = builder.constant_value(x);
  return known && std::ranges::count(known->reals(), wanted) == known->count();
}

Value normalize_by_batch(Node& node, Value x, double epsilon) {
  Builder& builder = node.builder();
  // Keras spells layer normalization so, with no scale or offset.
  if (!is_all(builder, node.input(1), 1) || !is_all(builder, node.input(2), 0)) {
    logging::warn(
        "warning: {} is a batch normalization in training mode, so it uses the statistics of each "
        "batch. That may be a mistake in the export",
        in_quotes(node.name()));
  }
  const Ints axes = iota(0, builder.rank(x) - 1);
  const Value centred = builder.apply(Subtract, {x, builder.mean(x, axes)});
  const Value variance = builder.mean(compose::square(builder, centred), axes);
  const Value factor = factor_of(builder, node.input(1), variance, epsilon);
  return builder.apply(Add, {builder.apply(Multiply, {centred, factor}), node.input(2)});
}

Values fused_batch_norm(Node& node) {
  Builder& builder = node.builder();
  const bool is_first = has_channels_first(node);
  const Value x = is_first ? compose::to_channels_last(builder, node.input(0)) : node.input(0);
  const double epsilon = node.real("epsilon", 1e-4);
  node.ignore("exponential_avg_factor");  // It concerns only the statistics that are handed out.
  const Value y =
      node.flag("is_training", true)
          ? normalize_by_batch(node, x, epsilon)
          : normalize(builder, x, factor_of(builder, node.input(1), node.input(4), epsilon),
                      node.input(3), node.input(2));
  return {is_first ? compose::to_channels_first(builder, y) : y};
}

Values global_batch_norm(Node& node) {
  Builder& builder = node.builder();
  const Value x = node.input(0);
  const Value scale = node.flag("scale_after_normalization") ? node.input(4) : builder.scalar(x, 1);
  const Value factor =
      factor_of(builder, scale, node.input(2), node.required<double>("variance_epsilon"));
  return {normalize(builder, x, factor, node.input(1), node.input(3))};
}

constexpr Operator kNormalizationOperators[] = {
    {"BatchNormWithGlobalNormalization", "", global_batch_norm},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", "", fused_batch_norm},
    {"", "L2_NORMALIZATION", unit_length},
    {"LogSoftmax", "LOG_SOFTMAX", softmax<true>},
    {"LRN", "LOCAL_RESPONSE_NORMALIZATION", local_response},
    {"Softmax", "SOFTMAX", softmax<false>},
};

}  // namespace

std::span<const Operator> normalization_operators() { return kNormalizationOperators; }

}  // namespace nncc::tensorflow
